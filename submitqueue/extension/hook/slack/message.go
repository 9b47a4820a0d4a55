package slack

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/submitqueue/submitqueue/platform/safetext"
)

// A message is a list of rich text elements, as Slack defines them. Slack reads no markup in these.
type message []element

type element struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	URL   string `json:"url,omitempty"`
	Style style  `json:"style,omitzero"`
	// untrusted marks text that somebody else wrote.
	untrusted bool
}

type style struct {
	Bold bool `json:"bold,omitempty"`
	Code bool `json:"code,omitempty"`
}

// say adds words of our own, which must hold no markup.
func (m *message) say(words string) { *m = append(*m, element{Type: "text", Text: words}) }

// everyone matches what would notify a whole channel.
var everyone = regexp.MustCompile(`(?i)@(channel|all|here|everyone|group)`)

// quote adds somebody else's text on one line. It cuts the text so that its Markdown has at most
// about limit characters, since a service that splits a long message could split a code span.
func (m *message) quote(text string, limit int, s style) {
	// Escaping already keeps a mention inert. The invisible joiner also does so in
	// a bridge or a notification that passes the bare text on.
	text = everyone.ReplaceAllString(safetext.Line(text), "@\u2060$1")
	for i, r := range text {
		if limit--; strings.ContainsRune("&<>", r) {
			limit -= len("`&amp;`")
		}
		if limit < 0 {
			text = text[:i] + "…"
			break
		}
	}
	if text != "" { // Slack refuses an empty element
		*m = append(*m, element{Type: "text", Text: text, Style: s, untrusted: true})
	}
}

const maxURLBytes = 400

// inLink escapes what could end a link, or start a mention, in either service's markup.
var inLink = strings.NewReplacer(
	"<", "%3C", ">", "%3E", "|", "%7C", "(", "%28", ")", "%29", " ", "%20", "`", "%60", `\`, "%5C", `"`, "%22", "@", "%40",
)

// link returns a link with a label of our own, or nothing if the address is not that of a web page.
func link(label, address string) message {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" {
		return nil
	}
	u.User = nil
	if address = inLink.Replace(u.String()); len(address) > maxURLBytes {
		return nil
	}
	return message{{Type: "link", Text: label, URL: address}}
}

type payload struct {
	Text        string           `json:"text"`
	Blocks      []block[section] `json:"blocks"`
	UnfurlLinks bool             `json:"unfurl_links"`
	UnfurlMedia bool             `json:"unfurl_media"`
}

type block[T any] struct {
	Type     string `json:"type"`
	Elements []T    `json:"elements"`
}

type section = block[element]

func (m message) payload() payload {
	return payload{Text: m.markdown(), Blocks: []block[section]{{"rich_text", []section{{"rich_text_section", m}}}}}
}

// markdown writes the message in the markup that the two services share.
func (m message) markdown() string {
	var text strings.Builder
	for _, e := range m {
		switch {
		case e.URL != "":
			text.WriteString("<" + entities.Replace(e.URL) + "|" + e.Text + ">")
		case e.untrusted:
			text.WriteString(asCode(e.Text))
		default:
			text.WriteString(e.Text)
		}
	}
	return text.String()
}

var (
	entities    = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	notEntities = regexp.MustCompile(`[^&<>]+`)
)

// asCode puts text in code spans, where Markdown has no formatting, links or mentions. Both
// services read <…> even inside a span, and Mattermost decodes no entity there, so those
// characters stand between the spans. Slack has no way to put a backtick in a span.
func asCode(text string) string {
	text = strings.ReplaceAll(text, "`", "'")
	return entities.Replace(notEntities.ReplaceAllString(text, "`$0`"))
}
