package view

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// Stats shows the figures of a period. It leaves out those that the period gives no ground for.
func (v View) Stats(s *pb.StatsResponse) {
	const minute = "2006-01-02 15:04"
	v.Printf("%s, from %s to %s", v.Paint(screen.Bold, safetext.Line(s.GetQueue())),
		s.GetSince().AsTime().Local().Format(minute), s.GetUntil().AsTime().Local().Format(minute+" MST"))
	if s.GetPruned() {
		v.Print(v.Wrap("", "That is less than was asked for: what came before has been pruned. The queue's keep setting says how long history stays.")...)
	}
	var rows [][]string
	row := func(shown bool, label, format string, args ...any) {
		if shown {
			rows = append(rows, []string{v.Paint(screen.Faint, label), fmt.Sprintf(format, args...)})
		}
	}
	count := func(n int32, noun string) string { return english.Plural(int(n), noun, "") }
	row(true, "requests", "%d landed, %d rejected, %d cancelled, %s", s.GetLanded(), s.GetRejected(), s.GetCancelled(), count(s.GetErrors(), "error"))
	row(s.RejectionRate != nil, "rejection rate", "%.1f%%", 100*s.GetRejectionRate())
	row(s.WaitP50Seconds != nil, "wait to land", "%s at p50, %s at p95", Span(seconds(s.GetWaitP50Seconds())), Span(seconds(s.GetWaitP95Seconds())))
	row(s.ReviewMeanSeconds != nil, "wait for reviews", "%s on average for %s, not counted above", Span(seconds(s.GetReviewMeanSeconds())), count(s.GetWaitedForReview(), "landed request"))
	row(true, "CI time", "%s in %s", workTime(s.GetCiSeconds()), count(s.GetBuilds(), "build"))
	row(s.BuildsPerLanding != nil, "builds per landing", "%.2f", s.GetBuildsPerLanding())
	row(s.GetBuilds() > 0, "lost to flakes", "%s in %s", workTime(s.GetFlakySeconds()), count(s.GetFlakyBuilds(), "build"))
	row(s.GetTries() > 0 || s.GetTrySeconds() > 0, "tries", "%d, with %s more of CI time", s.GetTries(), workTime(s.GetTrySeconds()))
	v.Print("")
	v.Print(screen.Indent("  ", screen.Columns(rows))...)
}

// workTime is [Span] for machine time, which is counted in hours however many there are.
func workTime(s float64) string {
	if d := seconds(s); d < 48*time.Hour {
		return Span(d)
	}
	return fmt.Sprintf("%.0fh", s/3600)
}
