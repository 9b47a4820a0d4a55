package democmd

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// shownBuilds is how many of the latest builds the live frame has room for.
const shownBuilds = 8

// A demo plays the story against a running server. Everything that it prints
// comes from that server or from git.
type demo struct {
	view    view.View
	gateway *client.Client
	repo    repo
	server  string
}

func (d demo) introduce() {
	d.view.Print(d.view.Paint(screen.Bold, "SubmitQueue")+" builds changes against the trunk they will meet, many at once,",
		"and lands those that pass. Here it is on a sample project: a cafe's till.", "")
	d.view.Print(screen.Indent("  ", screen.Columns([][]string{
		{d.view.Paint(screen.Faint, "repository"), safetext.Line(string(d.repo))},
		{d.view.Paint(screen.Faint, "build"), "sh test.sh, four at a time"},
		{d.view.Paint(screen.Faint, "server"), d.server},
		{d.view.Paint(screen.Faint, "console"), d.console()},
	}))...)
}

func (d demo) console() string { return d.view.Paint(screen.Cyan, "http://"+d.server+"/") }

// play submits the story, shows it until every request has ended, and returns
// the requests as they ended.
func (d demo) play(ctx context.Context) ([]*pb.Request, error) {
	d.heading("Submitting " + english.Plural(len(story), "request", ""))
	requests, rows := make([]*pb.Request, len(story)), make([][]string, len(story))
	for i, part := range story {
		r, err := d.gateway.Land(ctx, &pb.LandRequest{Changes: part.changes, Actor: "demo"})
		if err != nil {
			return nil, err
		}
		requests[i], rows[i] = r, []string{r.GetId(), view.Name(r), d.view.Paint(screen.Faint, part.about)}
	}
	d.view.Print(screen.Indent("  ", screen.Columns(rows))...)

	tracker := d.view.Tracker()
	if !d.view.Terminal() {
		d.heading("Progress")
	}
	for _, r := range requests {
		tracker.Update(r)
	}
	defer d.view.Animate(func(height int) []string { return d.frame(ctx, tracker, height) })()
	group, following := errgroup.WithContext(ctx)
	for i := range requests {
		group.Go(func() error {
			for r, err := range d.gateway.Follow(following, "", requests[i].GetId(), tracker.Connected) {
				if err != nil {
					return err
				}
				requests[i] = r
				tracker.Update(r)
			}
			return nil
		})
	}
	return requests, group.Wait()
}

// frame draws the requests, and below them the latest builds, which show the speculation.
func (d demo) frame(ctx context.Context, tracker *view.Tracker, height int) []string {
	lines := append([]string{""}, tracker.Table(height-1)...)
	builds, err := d.gateway.Builds(ctx, "")
	if room := min(height-len(lines)-2, shownBuilds, len(builds)); err == nil && room > 0 {
		lines = slices.Concat(lines, []string{""}, d.view.BuildTable(builds[len(builds)-room:], true))
	}
	return screen.Indent("  ", lines)
}

// conclude shows how each request ended, what trunk now holds, and the result
// of an audit.
func (d demo) conclude(ctx context.Context, requests []*pb.Request) error {
	d.heading("Outcomes")
	rows := make([][]string, len(requests))
	for i, r := range requests {
		rows[i] = []string{r.GetId(), d.view.Status(r.GetStatus(), false), view.Name(r)}
	}
	for i, line := range screen.Columns(rows) {
		d.view.Print("  " + line)
		if reason := requests[i].GetReason(); reason != "" {
			d.view.Print(d.view.Wrap("      ", safetext.Line(reason))...)
		}
	}

	d.heading("Trunk")
	log, err := d.repo.git(ctx, "", "log", "--abbrev=10", "--format=%h %s", trunk, "--")
	if err != nil {
		return err
	}
	for line := range strings.Lines(log) {
		commit, subject, _ := strings.Cut(line, " ")
		d.view.Printf("  %s  %s", d.view.Paint(screen.Yellow, commit), safetext.Line(subject))
	}

	builds, err := d.gateway.Builds(ctx, "")
	if err != nil {
		return err
	}
	audit, err := d.gateway.Audit(ctx, &pb.AuditRequest{})
	if err != nil {
		return err
	}
	landed, broken := withStatus(requests, entity.Landed), withStatus(requests, entity.Errored)
	d.view.Print("")
	d.view.Printf("%d of %d requests landed, in %s and %s.", len(landed), len(requests), view.Span(duration(requests)), english.Plural(len(builds), "build", ""))
	d.view.Audit(audit)
	switch {
	case len(audit.GetProblems()) > 0:
		return exit.Errorf(exit.Failed, "the demo's audit failed")
	case len(broken) > 0:
		return exit.Errorf(exit.Failed, "the demo could not work here: %s", broken[0].GetReason())
	default:
		return nil
	}
}

func (d demo) heading(text string) { d.view.Print("", d.view.Paint(screen.Bold, text)) }

func failedBuild(r *pb.Request) bool {
	return entity.Status(r.GetStatus()) == entity.Rejected && r.GetBuild() != 0
}

func withStatus(requests []*pb.Request, status entity.Status) []*pb.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r *pb.Request) bool { return entity.Status(r.GetStatus()) != status })
}

// duration is the time from the first request's arrival to the last one's end.
func duration(requests []*pb.Request) (longest time.Duration) {
	for _, r := range requests {
		longest = max(longest, r.GetUpdatedAt().AsTime().Sub(requests[0].GetAcceptedAt().AsTime()))
	}
	return longest
}
