package screen

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Line makes someone else's text safe to print as one line. It escapes rather
// than drops, so that two different names never look the same.
func Line(text string) string {
	var line strings.Builder
	for _, r := range strings.TrimSpace(text) {
		switch {
		case r == '\n' || r == '\t':
			line.WriteByte(' ')
		case IsControl(r):
			line.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			line.WriteRune(r)
		}
	}
	return line.String()
}

// LogLine makes one line of a program's output safe to print. Colours go, and
// of a line that was redrawn, as a progress bar is, only the last state stays.
func LogLine(line string) string {
	line = strings.TrimRight(line, "\r\n")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	return strings.Map(func(r rune) rune {
		if r != '\t' && IsControl(r) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(line, "\uFFFD")))
}

// IsControl reports whether a terminal would obey r rather than show it.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}
