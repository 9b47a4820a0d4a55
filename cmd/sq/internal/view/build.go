package view

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// Builds shows a table of builds.
func (v View) Builds(builds []*pb.Build) { v.Print(v.Fit(v.BuildTable(builds, false))...) }

// BuildTable returns the lines of a table of builds.
func (v View) BuildTable(builds []*pb.Build, live bool) []string {
	rows := make([][]string, len(builds))
	for i, b := range builds {
		rows[i] = []string{fmt.Sprint(b.GetNumber()), v.Status(b.GetStatus(), live), contents(b), buildTime(b), remarks(b)}
	}
	return v.Table([]string{"BUILD", "STATUS      ", "CONTENTS", "TIME ", "DETAIL"}, rows)
}

// contents names requests by number alone, since a build is of one queue.
func contents(b *pb.Build) string {
	var numbers []string
	for _, id := range b.GetRequests() {
		numbers = append(numbers, path.Base(id))
	}
	if n := len(numbers); n > 10 {
		numbers = []string{numbers[0], "…", numbers[n-1], fmt.Sprintf("(%d)", n)}
	}
	return joined(" + ", cmp.Or(Short(b.GetTrunk()), "trunk"), strings.Join(numbers, " "))
}

func buildTime(b *pb.Build) string {
	switch {
	case b.GetStartedAt() == nil:
		return ""
	case b.GetEndedAt() == nil:
		return Span(time.Since(b.GetStartedAt().AsTime()))
	default:
		return Span(b.GetEndedAt().AsTime().Sub(b.GetStartedAt().AsTime()))
	}
}

func remarks(b *pb.Build) string {
	var try, flaky, same string
	if b.GetTry() {
		try = "a try"
	}
	if b.GetFlaky() {
		flaky = "flaky"
	}
	if b.GetSameAs() != 0 {
		same = fmt.Sprint("same commits as build ", b.GetSameAs())
	}
	return joined("; ", try, b.GetSummary(), flaky, same, b.GetUrl())
}

// Excerpt shows lines quoted from a log.
func (v View) Excerpt(indent string, lines []string) {
	for _, line := range lines {
		v.Print(strings.TrimRight(indent+v.Paint(screen.Faint, "│")+" "+safetext.LogLine(line), " "))
	}
}

// Audit shows the findings of an audit, and then its verdict.
func (v View) Audit(a *pb.AuditResponse) {
	for _, note := range a.GetOutside() {
		v.Print(joined("  ", "outside", Short(note.GetCommit()), note.GetText()))
	}
	for _, note := range a.GetGaps() {
		v.Print(joined("  ", "gap    ", Short(note.GetCommit()), note.GetText()))
	}
	for _, note := range a.GetExemptions() {
		v.Print(joined("  ", "exempt ", Short(note.GetCommit()), note.GetText()))
	}
	for _, note := range a.GetProblems() {
		v.Print(v.Paint(screen.Red, "problem") + "  " + joined("  ", Short(note.GetCommit()), note.GetText()))
	}
	verdict := v.Paint(screen.Green, "Audit passed")
	if n := len(a.GetProblems()); n > 0 {
		verdict = v.Paint(screen.Red, "Audit failed with "+english.Plural(n, "problem", ""))
	}
	findings := english.Plural(int(a.GetVerified()), "landing", "") + " verified"
	if n := len(a.GetOutside()); n > 0 {
		findings += ", " + english.Plural(n, "commit", "") + " from outside the queue"
	}
	if len(a.GetGaps()) > 0 {
		findings += ", with a gap from a restore"
	}
	v.Printf("%s: %s (%s).", verdict, findings, joined(" at ", a.GetQueue(), Short(a.GetTrunk())))
}
