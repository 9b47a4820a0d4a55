package democmd

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// shownBuilds is how many of the latest builds the live frame has room for.
const shownBuilds = 8

// A show plays the story against a running server. All that it reports it has
// from that server, or from git.
type show struct {
	view    view.View
	gateway *client.Client
	repo    repo
	server  string
}

func (s show) introduce() {
	s.view.Print(s.view.Paint(screen.Bold, "SubmitQueue")+" builds changes against the trunk they will meet, many at once,",
		"and lands those that pass. Here it is on a sample project: a cafe's till.", "")
	s.view.Print(screen.Indent("  ", screen.Columns([][]string{
		{s.view.Paint(screen.Faint, "repository"), screen.Line(string(s.repo))},
		{s.view.Paint(screen.Faint, "build"), "sh test.sh, four at a time"},
		{s.view.Paint(screen.Faint, "server"), s.server},
		{s.view.Paint(screen.Faint, "console"), s.console()},
	}))...)
}

func (s show) console() string { return s.view.Paint(screen.Cyan, "http://"+s.server+"/") }

// play submits the story, shows it until every request has ended, and returns
// the requests as they ended.
func (s show) play(ctx context.Context) ([]*pb.Request, error) {
	s.heading("Submitting " + view.Count(len(story), "request"))
	requests, rows := make([]*pb.Request, len(story)), make([][]string, len(story))
	for i, part := range story {
		r, err := s.gateway.Land(ctx, &pb.LandRequest{Changes: part.changes, Actor: "demo"})
		if err != nil {
			return nil, err
		}
		requests[i], rows[i] = r, []string{r.GetId(), view.Name(r), s.view.Paint(screen.Faint, part.about)}
	}
	s.view.Print(screen.Indent("  ", screen.Columns(rows))...)

	board := s.view.Board()
	if !s.view.Terminal() {
		s.heading("Progress")
	}
	for _, r := range requests {
		board.Update(r)
	}
	defer s.view.Animate(func(height int) []string { return s.frame(ctx, board, height) })()
	group, following := errgroup.WithContext(ctx)
	for i := range requests {
		group.Go(func() error {
			for r, err := range s.gateway.Follow(following, "", requests[i].GetId(), board.Connected) {
				if err != nil {
					return err
				}
				requests[i] = r
				board.Update(r)
			}
			return nil
		})
	}
	return requests, group.Wait()
}

// frame is the requests above the latest builds, where speculation can be seen.
func (s show) frame(ctx context.Context, board *view.Board, height int) []string {
	lines := append([]string{""}, board.Table(height-1)...)
	builds, err := s.gateway.Builds(ctx, "")
	if room := min(height-len(lines)-2, shownBuilds, len(builds)); err == nil && room > 0 {
		lines = slices.Concat(lines, []string{""}, s.view.BuildTable(builds[len(builds)-room:], true))
	}
	return screen.Indent("  ", lines)
}

// conclude shows how each request ended, what trunk now holds and whether the
// evidence bears that out.
func (s show) conclude(ctx context.Context, requests []*pb.Request) error {
	s.heading("Outcomes")
	for i, line := range screen.Columns(s.outcomes(requests)) {
		s.view.Print("  " + line)
		if err := s.explain(ctx, requests[i]); err != nil {
			return err
		}
	}

	s.heading("Trunk")
	log, err := s.repo.git(ctx, "", "log", "--abbrev=10", "--format=%h %s", trunk, "--")
	if err != nil {
		return err
	}
	for line := range strings.Lines(log) {
		commit, subject, _ := strings.Cut(line, " ")
		s.view.Printf("  %s  %s", s.view.Paint(screen.Yellow, commit), screen.Line(subject))
	}

	builds, err := s.gateway.Builds(ctx, "")
	if err != nil {
		return err
	}
	audit, err := s.gateway.Audit(ctx, &pb.AuditRequest{})
	if err != nil {
		return err
	}
	landed, broken := withStatus(requests, entity.Landed), withStatus(requests, entity.Errored)
	s.view.Print("")
	s.view.Printf("%d of %d requests landed, in %s and %s.", len(landed), len(requests), view.Span(duration(requests)), view.Count(len(builds), "build"))
	s.view.Audit(audit)
	switch {
	case len(audit.GetProblems()) > 0:
		return exit.Errorf(exit.Failed, "the demo's audit failed")
	case len(broken) > 0:
		return exit.Errorf(exit.Failed, "the demo could not work here: %s", broken[0].GetReason())
	default:
		return nil
	}
}

func (s show) outcomes(requests []*pb.Request) [][]string {
	rows := make([][]string, len(requests))
	for i, r := range requests {
		rows[i] = []string{r.GetId(), s.view.Status(r.GetStatus(), false), view.Name(r)}
	}
	return rows
}

// explain shows why r did not land, with the tests that failed.
func (s show) explain(ctx context.Context, r *pb.Request) error {
	const indent = "      "
	if r.GetReason() != "" {
		s.view.Print(s.view.Wrap(indent, screen.Line(r.GetReason()))...)
	}
	if !failedBuild(r) {
		return nil
	}
	log, err := s.gateway.OpenLog(ctx, &pb.LogsRequest{Id: r.GetId()})
	if err != nil {
		return err
	}
	return log.Lines(func(line string) {
		if strings.HasPrefix(line, "FAIL") {
			s.view.Excerpt(indent, []string{line})
		}
	})
}

func (s show) heading(text string) { s.view.Print("", s.view.Paint(screen.Bold, text)) }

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
