package safetext

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestLineEscapesWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"fix/日本語-é":           "fix/日本語-é",
		"two\nlines\n":        "two lines",
		"\x1b[2Jgone":         `\x1b[2Jgone`,
		"\x1b]0;title\a":      `\x1b]0;title\a`,
		"landed\rrejected":    `landed\rrejected`,
		"a\u009b31mb\u202ecd": `a\u009b31mb\u202ecd`,
		"raw\x9bbyte":         "raw\ufffdbyte",
	} {
		assert.Equal(t, want, Line(text))
	}
}

func TestLogLineKeepsOnlyText(t *testing.T) {
	for line, want := range map[string]string{
		"\x1b[31mFAIL\x1b[0m\tcafé\r\n": "FAIL\tcafé",
		"10%\r50%\r100%\n":              "100%",
		"\x1b]52;c;aGk=\acopied\b\x00":  "copied",
		"  indented":                    "  indented",
	} {
		assert.Equal(t, want, LogLine(line))
	}
}

func TestNoTextGetsAControlCharacterThrough(t *testing.T) {
	obeyed := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.OneOf(rapid.SampledFrom([]string{"\x1b", "[", "]", "\x9b", "\xc2", "\u009d", "\r", "\a", "m"}), rapid.StringN(0, 3, -1))
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		assert.False(t, strings.ContainsFunc(Line(text), obeyed))
		assert.False(t, strings.ContainsFunc(strings.ReplaceAll(LogLine(text), "\t", ""), obeyed))
	})
}
