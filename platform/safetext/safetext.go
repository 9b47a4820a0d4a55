// Package safetext makes other people's text, such as a branch's name or a build's
// output, safe to show in a terminal or on a web page.
package safetext

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// IsControl reports whether r would act on a terminal, or reorder the text around it,
// rather than be shown. Newlines and tabs only lay text out, and do not count.
func IsControl(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Escape writes each control character as in Go, for example \x1b. It does not drop
// them, so that the reader can see that they were there.
func Escape(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if IsControl(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

var layoutToSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// Line is [Escape] for text that must stay on one line.
func Line(text string) string { return Escape(layoutToSpaces.Replace(strings.TrimSpace(text))) }

// LogLine returns one line of a program's output without its colours, its control
// characters and its line end. If the program redrew the line, as it would a progress
// bar, only the last state is kept.
func LogLine(line string) string {
	line = strings.TrimRight(line, "\r\n")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	return strings.Map(func(r rune) rune {
		if IsControl(r) || r == '\n' {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(line, "\uFFFD")))
}
