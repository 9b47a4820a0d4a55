package screen

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
)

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
