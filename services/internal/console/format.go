package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// formats are the templates' functions.
var formats = template.FuncMap{
	"ago": timeAs("ago"), "since": timeAs("since"), "due": timeAs("due"), "clock": timeAs("clock"),
	"link": link, "span": span, "seconds": seconds, "count": count, "count32": func(n int32, noun string) string { return count(int(n), noun) },
	"author": entity.AuthorName, "tone": tone, "sentence": sentence, "join": strings.Join,
	"short": func(commit string) string { return entity.SHA(commit).Short() },
	"now":   func() int64 { return time.Now().UnixMilli() },
}

// timeAs leaves the wording of a time to the browser, which knows its own zone. A
// page then need not be sent again merely because time has passed.
func timeAs(style string) func(time.Time) template.HTML {
	return func(t time.Time) template.HTML {
		t = t.UTC()
		return template.HTML(fmt.Sprintf(`<time datetime="%s" data-as="%s">%s</time>`, t.Format(time.RFC3339), style, t.Format("Jan 2 15:04:05 UTC")))
	}
}

// link returns the path of a queue, a request or a build under a prefix.
func link(prefix, name string, number ...int64) string {
	for _, n := range number {
		name += "/" + strconv.FormatInt(n, 10)
	}
	return (&url.URL{Path: prefix + name}).EscapedPath()
}

// span writes a duration to about two figures.
func span(d time.Duration) string {
	switch seconds := int(d.Round(time.Second).Seconds()); {
	case d < time.Second:
		return fmt.Sprintf("%d ms", max(d.Milliseconds(), 0))
	case d < 10*time.Second:
		return fmt.Sprintf("%.2g s", d.Seconds())
	case seconds < 60:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 600 && seconds%60 > 0:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	case seconds < 3600:
		return fmt.Sprintf("%d min", seconds/60)
	default:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds%3600/60)
	}
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func percent(part, whole float64) string {
	return strconv.FormatFloat(100*part/whole, 'f', 2, 64) + "%"
}

// tone is the colour of a status or a verdict. One that is not known is never green.
func tone(word string) string {
	switch word {
	case "landed", "passed", "green", "ok", "serving", "steady":
		return "good"
	case "rejected", "error", "failed", "red", "bad":
		return "bad"
	case "building", "landing", "running", "preparing", "starting":
		return "busy"
	case "doubted", "impossible", "conflict", "flaky", "quarantined", "watch", "draining", "hotfix", "freeze", "pause", "close-gate", "quarantine":
		return "warn"
	default:
		return "idle"
	}
}

// sentence gives a capital to one of the server's messages, unless it starts with a
// name such as main/42.
func sentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 || strings.ContainsAny(word, "/-_.") {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// plainLog returns a program's output as [safetext.LogLine] gives each line.
func plainLog(output string) string {
	var plain strings.Builder
	for line := range strings.Lines(output) {
		plain.WriteString(safetext.LogLine(line) + "\n")
	}
	return plain.String()
}
