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
	var sections []string
	if s.Status != "" || s.Try == (TryStatus{}) {
		sections = append(sections, s.landingMarkdown(commitURL, label))
	}
	if s.Try != (TryStatus{}) {
		sections = append(sections, s.Try.markdown())
	}
	return strings.Join(sections, "\n---\n\n")
}

func (s TryStatus) markdown() string {
	subject := fmt.Sprintf("`%s` as request `%s`", s.Head.Short(), s.Request)
	var parts []string
	switch {
	case s.Request.Number == 0:
	case s.Status == entity.Passed:
		parts = append(parts, fmt.Sprintf("**The try passed.** This was %s.", subject))
	case s.Status == entity.Failed:
		parts = append(parts, fmt.Sprintf("**The try failed.** This was %s.", subject))
	case s.Status.Terminal():
		parts = append(parts, fmt.Sprintf("**The try ended with no result.** This was %s.", subject))
	case s.Status == entity.Waiting:
		parts = append(parts, fmt.Sprintf("**The try is waiting.** It starts by itself when nothing is missing. This is %s.", subject))
	default:
		parts = append(parts, fmt.Sprintf("**Trying** it on trunk, which lands nothing. This is %s.", subject))
	}
	if s.Reason != "" {
		parts = append(parts, verbatim(s.Reason))
	}
	if s.Build != 0 {
		parts = append(parts, pointTo(s.Request, s.Build, s.BuildURL))
	}
	if s.Refusal != "" {
		parts = append(parts, "**The last `/try` was turned away.**", verbatim(s.Refusal))
	}
	if s.Status.Terminal() && s.Status != entity.Passed {
		parts = append(parts, "To try again, comment `/try`.")
	}
	return strings.Join(parts, "\n\n") + "\n"
}

// pointTo says where to find the log of a request's build.
func pointTo(request entity.RequestID, build int64, page string) string {
	if link := linkTo(page); link != "" {
		return fmt.Sprintf("[Open build %d](%s)", build, link)
	}
	return fmt.Sprintf("For the log of build %d, run `sq logs %s`.", build, request)
}

func (s PullStatus) landingMarkdown(commitURL, label string) string {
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
	case s.Hotfix:
		parts = append(parts, fmt.Sprintf("**In the queue** as a hotfix, ahead of the others. This is %s.", subject))
	default:
		parts = append(parts, fmt.Sprintf("**In the queue**, at position %d. This is %s.", s.Position, subject))
	}
	if s.Reason != "" {
		parts = append(parts, verbatim(s.Reason))
	}
	if s.Freeze != "" {
		parts = append(parts, "**Only hotfixes land just now.** This request is built meanwhile, and can land when the freeze ends.", verbatim(s.Freeze))
	}
	if s.Unlanded != "" {
		next := "The branch has been kept, so open a new pull request for the rest."
		if s.StaysOpen {
			next = "So this pull request stays open."
		}
		parts = append(parts, fmt.Sprintf("**The branch has moved on to `%s`, which was not part of this landing.** %s", s.Unlanded.Short(), next))
	}
	if s.CIEdits != "" {
		parts = append(parts, "**This fork edits CI definitions.** The queue's build may run them with the repository's secrets.", verbatim(s.CIEdits))
	}
	if s.Build != 0 {
		parts = append(parts, pointTo(s.Request, s.Build, s.BuildURL))
	}
	if link := linkTo(s.RequestURL); link != "" {
		parts = append(parts, fmt.Sprintf("[Open the request](%s)", link))
	}
	if s.Refusal != "" {
		parts = append(parts, "**The last order changed nothing.**", verbatim(s.Refusal))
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
