package screen

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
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
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.OneOf(rapid.SampledFrom([]string{"\x1b", "[", "]", "\x9b", "\xc2", "\u009d", "\r", "\a", "m"}), rapid.StringN(0, 3, -1))
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		assert.False(t, strings.ContainsFunc(Line(text), IsControl))
		assert.False(t, strings.ContainsFunc(strings.ReplaceAll(LogLine(text), "\t", ""), IsControl))
	})
}

func TestColumnsAlignByWhatIsSeen(t *testing.T) {
	red := "\x1b[31mab\x1b[m"
	assert.Equal(t, []string{"日本語  x", red + "      y", "z"}, Columns([][]string{{"日本語", "x"}, {red, "y"}, {"z", ""}}))
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	size := func() (int, int) { return 80, 24 }
	t.Setenv("NO_COLOR", "")
	assert.Equal(t, "\x1b[31mno\x1b[m", NewTerminal(nil, size).Paint(Red, "no"))
	assert.Equal(t, "no", New(&strings.Builder{}).Paint(Red, "no"))
	t.Setenv("NO_COLOR", "1")
	assert.Equal(t, "no", NewTerminal(nil, size).Paint(Red, "no"))
}

func TestAFrameStaysWithinTheTerminalAndIsErased(t *testing.T) {
	var out strings.Builder
	terminal := NewTerminal(&out, func() (int, int) { return 8, 3 })
	terminal.Animate(func(int) []string { return []string{"far too wide", "fits", "too low"} })()

	assert.True(t, strings.HasPrefix(ansi.Strip(out.String()), "\rfar to…\nfits\n\r"), "%q", &out)
	assert.True(t, strings.HasSuffix(out.String(), "\r\x1b[A\x1b[A\x1b[J"), "%q", &out)
}
