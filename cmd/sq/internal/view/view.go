// Package view puts the gateway's answers into words, tables and JSON. All text
// that comes from the server passes through [safetext.Line] on its way.
package view

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// A View prints the gateway's answers on a screen.
type View struct{ *screen.Screen }

// Word returns a status or a verdict in its colour. A word that is not known is faint.
func (v View) Word(word string) string {
	style, _ := appearance(word)
	return v.Paint(style, safetext.Line(word))
}

// Status is [View.Word] for the status of a request or a build. On a terminal it adds a
// symbol, which spins for work in progress if the frame is live.
func (v View) Status(status string, live bool) string {
	if !v.Terminal() {
		return safetext.Line(status)
	}
	style, symbol := appearance(status)
	if live && style == screen.Cyan {
		symbol = screen.Spinner()
	}
	return v.Paint(style, symbol+" "+safetext.Line(status))
}

func appearance(word string) (_ screen.Style, symbol string) {
	switch word {
	case "landed", "passed", "green", "ok":
		return screen.Green, "✓"
	case "rejected", "error", "failed", "red", "bad", "fail":
		return screen.Red, "✗"
	case "cancelled", "impossible", "doubted", "watch", "warn":
		return screen.Yellow, "–"
	case "checking", "building", "landing", "preparing", "running":
		return screen.Cyan, "•"
	default:
		return screen.Faint, "·"
	}
}

// Hint suggests a command to run next.
func (v View) Hint(purpose, command string) {
	v.Printf("  %s %s", v.Paint(screen.Faint, purpose+":"), v.Paint(screen.Bold, safetext.Line(command)))
}

// Short abbreviates a commit.
func Short(commit string) string { return safetext.Line(commit[:min(len(commit), 10)]) }

// Span writes a duration as briefly as a person would.
func Span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return d.Truncate(time.Second).String()
	case d < 48*time.Hour:
		return strings.TrimSuffix(d.Truncate(time.Minute).String(), "0s")
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

func ago(at *timestamppb.Timestamp) string { return Span(time.Since(at.AsTime())) + " ago" }

// joined returns the parts that are not empty as one safe line.
func joined(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, safetext.Line(part))
		}
	}
	return strings.Join(kept, separator)
}
