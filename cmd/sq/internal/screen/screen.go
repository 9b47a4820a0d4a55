// Package screen writes a command's output, with colours and redrawing for a terminal
// and as plain lines for a pipe.
//
// It does not query the terminal or read terminfo, which would slow down every run of
// sq. It uses only the basic colours, which work everywhere.
package screen

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// A Style is a colour or a weight of text.
type Style struct{ attribute ansi.Attr }

// The styles.
var (
	Bold   = Style{ansi.AttrBold}
	Faint  = Style{ansi.AttrFaint}
	Red    = Style{ansi.AttrRedForegroundColor}
	Green  = Style{ansi.AttrGreenForegroundColor}
	Yellow = Style{ansi.AttrYellowForegroundColor}
	Cyan   = Style{ansi.AttrCyanForegroundColor}
)

// A Screen is where a command's output goes.
type Screen struct {
	out io.Writer
	// size is nil unless out is a terminal that can be redrawn.
	size   func() (width, height int)
	colour bool
	err    error
}

// New returns a screen that suits out and the environment.
func New(out io.Writer) *Screen {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return &Screen{out: out}
	}
	return NewTerminal(out, func() (int, int) {
		width, height, err := term.GetSize(int(file.Fd()))
		if err != nil || width == 0 || height == 0 {
			return 80, 24
		}
		return width, height
	})
}

// NewTerminal returns a screen that treats out as a terminal of that size.
func NewTerminal(out io.Writer, size func() (width, height int)) *Screen {
	return &Screen{out: out, size: size, colour: os.Getenv("NO_COLOR") == ""}
}

// Terminal reports whether the output goes to a terminal.
func (s *Screen) Terminal() bool { return s.size != nil }

// Paint returns text in that style, if the screen shows styles.
func (s *Screen) Paint(style Style, text string) string {
	if !s.colour || text == "" {
		return text
	}
	return ansi.NewStyle(style.attribute).Styled(text)
}

// Write passes data on as it is. Once it has failed it goes on failing, so a
// command need only check [Screen.Err] at its end.
func (s *Screen) Write(data []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.out.Write(data)
	}
	return n, s.err
}

// Err returns the first error in writing.
func (s *Screen) Err() error { return s.err }

// Print writes each line, which the caller has made safe.
func (s *Screen) Print(lines ...string) {
	if len(lines) > 0 {
		fmt.Fprintln(s, strings.Join(lines, "\n"))
	}
}

// Printf writes one formatted line.
func (s *Screen) Printf(format string, args ...any) { s.Print(fmt.Sprintf(format, args...)) }

// Wrap breaks text to the terminal's width and indents each line. In a pipe the
// text stays on one line, where grep can find it.
func (s *Screen) Wrap(indent, text string) []string {
	if s.Terminal() {
		width, _ := s.size()
		text = ansi.Wrap(text, max(20, min(width, 100)-len(indent)-1), "")
	}
	return Indent(indent, strings.Split(text, "\n"))
}

// Fit cuts each line, in place, to the terminal's width. A pipe gets it whole.
func (s *Screen) Fit(lines []string) []string {
	if s.Terminal() {
		width, _ := s.size()
		for i, line := range lines {
			lines[i] = ansi.Truncate(line, width-1, "…")
		}
	}
	return lines
}

// Indent puts indent before each line, in place.
func Indent(indent string, lines []string) []string {
	for i, line := range lines {
		lines[i] = indent + line
	}
	return lines
}

// Columns aligns the cells of rows of equal length.
func Columns(rows [][]string) []string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

// Table returns the lines of a table with those headings.
func (s *Screen) Table(headings []string, rows [][]string) []string {
	lines := Columns(append([][]string{headings}, rows...))
	lines[0] = s.Paint(Faint, lines[0])
	return lines
}
