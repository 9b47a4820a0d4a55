package screen

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
)

const frameTime = 100 * time.Millisecond

// A Frame returns the lines to show just now, given how many there is room for.
type Frame func(height int) []string

// Animate redraws frame in place, from another goroutine, until stop is called,
// which erases it. Nothing else may write meanwhile. A frame is cut to the
// terminal, since what has wrapped or scrolled away cannot be redrawn. In a
// pipe Animate does nothing.
func (s *Screen) Animate(frame Frame) (stop func()) {
	if !s.Terminal() {
		return func() {}
	}
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(frameTime)
		defer ticker.Stop()
		var drawn []string
		for {
			_, height := s.size()
			height-- // The cursor rests on a line of its own.
			lines := frame(height)
			lines = s.Fit(lines[:min(len(lines), height)])
			s.replace(drawn, lines)
			drawn = lines
			select {
			case <-ticker.C:
			case <-quit:
				s.replace(drawn, nil)
				return
			}
		}
	}()
	return func() { close(quit); <-done }
}

// replace draws lines over old in one write, so that nothing flickers.
func (s *Screen) replace(old, lines []string) {
	width, _ := s.size()
	var out strings.Builder
	out.WriteByte('\r')
	for _, line := range old {
		// A line takes several rows if the terminal has since been made narrower.
		out.WriteString(ansi.CursorUp(1 + max(0, ansi.StringWidth(line)-1)/width))
	}
	for _, line := range lines {
		out.WriteString(line + ansi.EraseLineRight + "\n")
	}
	fmt.Fprint(s, out.String()+ansi.EraseScreenBelow)
}

// Spinner returns the character that the spinner shows just now.
func Spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[time.Now().UnixNano()/int64(frameTime)%int64(len(frames))])
}
