package slack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
)

// These keep a message under the 4,000 characters that Slack asks for.
const (
	nameLimit, titleLimit, reasonLimit = 100, 200, 600
	listedTests                        = 3
)

var plain, bold, code = style{}, style{Bold: true}, style{Code: true}

var headlines = map[hook.Type]string{
	hook.RequestLanded:    "✅ Landed",
	hook.RequestRejected:  "❌ Rejected",
	hook.RequestCancelled: "🚫 Cancelled",
	hook.RequestErrored:   "⚠️ The queue could not finish",
	hook.TrunkRed:         "🔴 Trunk is red",
	hook.TrunkCulprit:     "🔴 This commit broke trunk",
	hook.TrunkGreen:       "🟢 Trunk is green again",
}

// describe says what happened, to whose change, why, and where to look.
func describe(e hook.Event) (m message) {
	m.say(cmp.Or(headlines[e.Type], "News") + ": ")
	if e.Request != nil {
		m.request(e)
	} else if e.Trunk != nil {
		m.trunk(e)
	}
	return m
}

func (m *message) request(e hook.Event) {
	r := e.Request
	var names, authors []string
	var pull string
	for _, c := range r.Changes {
		names, pull = append(names, c.Name), c.URL
	}
	for _, author := range r.Authors {
		authors = append(authors, entity.AuthorName(author))
	}
	changes := strings.Join(names, " + ")
	m.quote(cmp.Or(r.Title, changes), titleLimit, bold)
	m.say("\n")
	m.quote(r.ID, entity.MaxNameBytes, code)
	if r.Title != "" {
		m.part(" · ", changes, nameLimit, code)
	}
	m.part(" · by ", strings.Join(authors, ", "), nameLimit, plain)
	if !slices.Equal(authors, []string{r.Submitter}) {
		m.part(" · submitted by ", r.Submitter, nameLimit, plain)
	}
	m.part(" · as ", r.Commit.Short(), nameLimit, code)
	m.part("\nReason: ", r.Reason, reasonLimit, plain)
	m.failedTests(r.FailedTests)
	m.links(link("Open the request", e.URL), link("Open the pull request", pull))
	if e.URL == "" && r.Status != entity.Landed {
		m.part("\nFor more, run ", "sq explain "+r.ID, 2*entity.MaxNameBytes, code)
	}
}

func (m *message) trunk(e hook.Event) {
	t := e.Trunk
	m.quote(e.Queue, entity.MaxNameBytes, bold)
	m.part(" at ", t.Commit.Short(), nameLimit, code)
	m.part("\nCommit: ", t.Subject, titleLimit, plain)
	m.part(" · by ", entity.AuthorName(t.Author), nameLimit, plain)
	m.part(" · landed as ", t.Request, entity.MaxNameBytes, code)
	m.part("\nReason: ", t.Reason, reasonLimit, plain)
	if t.Target != "*" {
		m.part("\nTarget: ", t.Target, nameLimit, code)
	}
	m.failedTests(t.FailedTests)
	label := "Open the build"
	if t.Build == 0 {
		label = "Open the queue"
	}
	m.links(link(label, e.URL))
}

// part adds our words and then somebody else's text, or neither if there is no text.
func (m *message) part(words, text string, limit int, s style) {
	if strings.TrimSpace(text) != "" {
		m.say(words)
		m.quote(text, limit, s)
	}
}

func (m *message) failedTests(tests []hook.FailedTest) {
	for _, t := range tests[:min(len(tests), listedTests)] {
		m.part("\nFailed: ", string(t.Test), titleLimit, code)
		m.part(" · ", entity.Headline(t.Message), titleLimit, plain)
	}
	// The event lists only the first of many, so their number is not known.
	if more := len(tests) - listedTests; len(tests) >= entity.MaxFailedTests {
		m.say(fmt.Sprintf("\nAt least %d more failed.", more))
	} else if more > 0 {
		m.say(fmt.Sprintf("\nAnd %d more failed.", more))
	}
}

func (m *message) links(links ...message) {
	separator := "\n"
	for _, l := range links {
		if l != nil {
			m.say(separator)
			*m, separator = append(*m, l...), " · "
		}
	}
}
