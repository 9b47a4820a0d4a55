package forge

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Markdown writes the status as a comment. commitURL is the page of its Commit, and
// label is the one that asks to land.
func (s PullStatus) Markdown(commitURL, label string) string {
	subject := fmt.Sprintf("`%s` as request `%s`", s.Head.Short(), s.Request)
	commit := fmt.Sprintf("[`%s`](%s)", s.Commit.Short(), commitURL)
	var parts []string
	switch {
	case s.Request.Number == 0:
		parts = append(parts, "**Turned away.** Nothing was queued.")
	case s.Status == entity.Landed && s.Above > 0:
		parts = append(parts, fmt.Sprintf("**Landed** with its stack, which ends at %s. This was %s.", commit, subject))
	case s.Status == entity.Landed:
		parts = append(parts, fmt.Sprintf("**Landed** as %s. This was %s.", commit, subject))
	case s.Status == entity.Rejected:
		parts = append(parts, fmt.Sprintf("**Rejected.** This was %s.", subject))
	case s.Status == entity.Cancelled:
		parts = append(parts, fmt.Sprintf("**Cancelled.** This was %s.", subject))
	case s.Status == entity.Errored:
		parts = append(parts, fmt.Sprintf("**Not landed**, through no fault of the change. This was %s.", subject))
	case s.Status == entity.Waiting:
		parts = append(parts, fmt.Sprintf("**Waiting.** It joins the queue by itself when nothing is missing. This is %s.", subject))
	default:
		parts = append(parts, fmt.Sprintf("**In the queue**, at position %d. This is %s.", s.Position, subject))
	}
	if s.Reason != "" {
		parts = append(parts, verbatim(s.Reason))
	}
	if s.CIEdits != "" {
		parts = append(parts, "**This fork edits CI definitions.** The queue's build may run them with the repository's secrets.", verbatim(s.CIEdits))
	}
	if link := linkTo(s.BuildURL); link != "" {
		parts = append(parts, fmt.Sprintf("[Open build %d](%s)", s.Build, link))
	} else if s.Build != 0 {
		parts = append(parts, fmt.Sprintf("For the log of build %d, run `sq logs %s`.", s.Build, s.Request))
	}
	switch {
	case !s.Status.Terminal():
		parts = append(parts, "To stop it, comment `/cancel`.")
	case s.Status != entity.Landed:
		parts = append(parts, fmt.Sprintf("To ask again, comment `/land` or add the label `` %s ``.", label))
	}
	return strings.Join(parts, "\n\n") + "\n"
}

// verbatim puts text in a code block that it cannot end. Nothing there is read as
// Markdown or HTML, and a mention notifies nobody.
func verbatim(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "text\n" + text + "\n" + fence
}

// linkTo returns a web address in a form that cannot end its link, or "".
func linkTo(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return ""
	}
	u.User = nil
	return strings.NewReplacer("(", "%28", ")", "%29", " ", "%20", "<", "%3C", ">", "%3E", `\`, "%5C", "`", "%60").Replace(u.String())
}
