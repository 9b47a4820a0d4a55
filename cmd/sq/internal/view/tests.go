package view

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// failure shows the tests that failed in the build of an explanation, and the end of its log.
func (v View) failure(e *pb.Explanation) {
	for _, test := range e.GetFailedTests() {
		verdict := v.Paint(screen.Red, "failed")
		if test.GetQuarantined() {
			verdict = v.Paint(screen.Yellow, "failed, and is in quarantine")
		} else if test.GetPassedOnRerun() {
			verdict = v.Paint(screen.Yellow, "failed, and passed on a rerun")
		}
		v.Printf("  %s %s", v.Paint(screen.Bold, safetext.Line(test.GetTest())), verdict)
		if test.GetMessage() != "" {
			v.Excerpt("  ", strings.Split(test.GetMessage(), "\n"))
		}
	}
	if more := e.GetMoreFailedTests(); more > 0 {
		v.Printf("  %s failed.", english.Plural(int(more), "more test", ""))
	}
	if len(e.GetLogEnd()) > 0 {
		v.Print("  The log ends with:")
		v.Excerpt("  ", e.GetLogEnd())
	}
}

// Flakes shows a table of flaky tests. Their names are never cut, because people copy them.
func (v View) Flakes(tests []*pb.FlakyTest) {
	rows := make([][]string, len(tests))
	for i, t := range tests {
		quarantine := "no"
		if q := t.GetQuarantine(); q.GetSteady() {
			quarantine = "yes, and steady now"
		} else if q != nil {
			quarantine = "yes"
		}
		rows[i] = cells(t.GetTest(), fmt.Sprint(t.GetFlakes()), Span(seconds(t.GetWaitingSeconds())), Span(seconds(t.GetCiSeconds())), ago(t.GetLastFlakeAt()), quarantine)
	}
	v.Print(v.Table([]string{"TEST", "FLAKES", "WAITING", "CI TIME", "LAST", "QUARANTINED"}, rows)...)
}

// Quarantine shows a table of quarantined tests, and points out those that have become steady.
func (v View) Quarantine(tests []*pb.Quarantine) {
	rows := make([][]string, len(tests))
	for i, q := range tests {
		rows[i] = cells(q.GetTest(), joined(" by ", ago(q.GetSince()), q.GetBy()), fmt.Sprint(q.GetStreak()), q.GetReason())
	}
	v.Print(v.Table([]string{"TEST", "SINCE", "PASSES IN A ROW", "REASON"}, rows)...)
	for _, q := range tests {
		if q.GetSteady() {
			v.Printf("%s has become %s. To end its quarantine, use: sq quarantine remove", safetext.Line(q.GetTest()), v.Paint(screen.Green, "steady"))
		}
	}
}
