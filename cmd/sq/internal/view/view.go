// Package view puts the gateway's answers into words, tables and JSON. All text
// that comes from the server passes through [screen.Line] on its way.
package view

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
)

// A View shows things on a screen.
type View struct{ *screen.Screen }

// Status returns the status of a request or a build, with its colour and, on a
// terminal, its sign. In a live frame the sign of work in progress spins.
func (v View) Status(status string, live bool) string {
	style, sign := screen.Faint, "·"
	switch status {
	case "landed", "passed":
		style, sign = screen.Green, "✓"
	case "rejected", "error", "failed":
		style, sign = screen.Red, "✗"
	case "cancelled", "impossible":
		style, sign = screen.Yellow, "–"
	case "checking", "building", "landing", "preparing", "running":
		style, sign = screen.Cyan, "•"
		if live {
			sign = screen.Spinner()
		}
	}
	if !v.Terminal() {
		return screen.Line(status)
	}
	return v.Paint(style, sign+" "+screen.Line(status))
}

// Hint suggests a command to run next.
func (v View) Hint(purpose, command string) {
	v.Printf("  %s %s", v.Paint(screen.Faint, purpose+":"), v.Paint(screen.Bold, screen.Line(command)))
}

// Short abbreviates a commit.
func Short(commit string) string { return screen.Line(commit[:min(len(commit), 10)]) }

// Count returns "1 build" or "2 builds".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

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
			kept = append(kept, screen.Line(part))
		}
	}
	return strings.Join(kept, separator)
}
