package view

import (
	"cmp"
	"fmt"
	"time"

	"github.com/charmbracelet/x/ansi"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// These keep one long name or title from pushing every reason off a terminal.
const nameWidth, titleWidth = 24, 36

// Request shows where r stands and why.
func (v View) Request(r *pb.Request) { v.Print(v.summary(r, false)...) }

func (v View) summary(r *pb.Request, live bool) []string {
	line := fmt.Sprintf("%s  %s  %s", v.Paint(screen.Bold, safetext.Line(r.GetId())), v.Status(r.GetStatus(), live), Name(r))
	line += mark(r)
	if r.GetCommit() != "" {
		line += " as " + Short(r.GetCommit())
	}
	if live || client.Ended(r) {
		line += "  " + v.Paint(screen.Faint, Elapsed(r))
	}
	if r.GetTitle() != "" {
		line += "  " + safetext.Line(r.GetTitle())
	}
	lines := v.Fit([]string{line})
	if r.GetReason() == "" {
		return lines
	}
	return append(lines, v.Wrap("  ", safetext.Line(r.GetReason()))...)
}

// Details shows what was asked for in r, and by whom.
func (v View) Details(r *pb.Request) {
	var rows [][]string
	row := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{v.Paint(screen.Faint, label), safetext.Line(value)})
		}
	}
	for _, c := range r.GetChanges() {
		row("change", joined("  ", joined(" at ", c.GetName(), Short(c.GetHead())), c.GetUrl()))
	}
	row("submitted", joined(" by ", ago(r.GetAcceptedAt()), r.GetSubmitter()))
	row("strategy", r.GetStrategy())
	row("message", r.GetMessage())
	if r.GetPriority() != 0 {
		row("priority", fmt.Sprint(r.GetPriority()))
	}
	if r.GetBuild() != 0 {
		row("build", fmt.Sprintf("%d (sq logs %s)", r.GetBuild(), r.GetId()))
	}
	v.Print("")
	v.Print(screen.Indent("  ", screen.Columns(rows))...)
	if text := extent(r); text != "" {
		v.Print("", "  "+text)
		v.commits(r)
	}
}

// Explanation shows why a request waits or ended, and where to look next.
func (v View) Explanation(e *pb.Explanation) {
	r := e.GetRequest()
	v.Print(v.summary(r, false)[0])
	for _, line := range e.GetLines() {
		v.Print(v.Wrap("  ", safetext.Line(line))...)
	}
	if at := e.GetExpectedAt(); at != nil {
		v.Printf("  Expected to land in about %s, if every build passes.", Span(time.Until(at.AsTime())))
	} else if why := e.GetNoEstimate(); why != "" {
		v.Print(v.Wrap("  ", "No landing time can be estimated, since "+safetext.Line(why)+".")...)
	}
	v.failure(e)
	if build := e.GetBuild(); build != nil {
		v.Hint(fmt.Sprintf("Build %d", build.GetNumber()), cmp.Or(build.GetUrl(), "sq logs "+r.GetId()))
	}
}

// Requests shows a table of requests.
func (v View) Requests(requests []*pb.Request) { v.Print(v.Fit(v.requestTable(requests, false))...) }

func (v View) requestTable(requests []*pb.Request, live bool) []string {
	rows := make([][]string, len(requests))
	for i, r := range requests {
		name, title := Name(r), safetext.Line(r.GetTitle())
		if v.Terminal() {
			name, title = ansi.Truncate(name, nameWidth, "…"), ansi.Truncate(title, titleWidth, "…")
		}
		rows[i] = []string{safetext.Line(r.GetId()), v.Status(r.GetStatus(), live), name + mark(r), title, Elapsed(r), detail(r)}
	}
	// The padding keeps the columns of a live table still as its cells change.
	return v.Table([]string{"ID", "STATUS     ", "CHANGE", "TITLE", "TIME ", "DETAIL"}, rows)
}

// step is the line that a pipe gets for one event.
func step(r *pb.Request) string {
	return fmt.Sprintf("%s  %s  %-9s  %s", r.GetUpdatedAt().AsTime().Local().Format(time.TimeOnly),
		safetext.Line(r.GetId()), safetext.Line(r.GetStatus()), joined("  ", Name(r)+mark(r), detail(r)))
}

// Name returns the names of a request's changes.
func Name(r *pb.Request) string {
	names := make([]string, len(r.GetChanges()))
	for i, c := range r.GetChanges() {
		names[i] = cmp.Or(c.GetName(), c.GetUri())
	}
	if len(names) > 3 {
		names = []string{names[0], fmt.Sprintf("%d more", len(names)-1)}
	}
	return joined(" + ", names...)
}

// mark follows the name of a request that is not an ordinary one.
func mark(r *pb.Request) string {
	switch {
	case r.GetTry():
		return " (try)"
	case r.GetHotfix():
		return " (hotfix)"
	default:
		return ""
	}
}

// Elapsed returns how long a request took, or has taken so far.
func Elapsed(r *pb.Request) string {
	if client.Ended(r) {
		return Span(r.GetUpdatedAt().AsTime().Sub(r.GetAcceptedAt().AsTime()))
	}
	return Span(time.Since(r.GetAcceptedAt().AsTime()))
}

func detail(r *pb.Request) string {
	if r.GetCommit() != "" {
		return joined("; ", "as "+Short(r.GetCommit()), r.GetReason())
	}
	return safetext.Line(r.GetReason())
}
