package gitlabtest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A mergeCheck has the status success, warning, inactive, checking or failed.
type mergeCheck struct{ identifier, status string }

func (c mergeCheck) blocks() bool { return c.status == "failed" || c.status == "checking" }

// mergeChecks returns all of them, in the order that GitLab runs them.
func (m *MergeRequest) mergeChecks() (checks []mergeCheck) {
	c := &m.server.settings
	add := func(identifier string, active, passes, checking bool) {
		status := "failed"
		switch {
		case !active:
			status = "inactive"
		case checking:
			status = "checking"
		case passes:
			status = "success"
		}
		checks = append(checks, mergeCheck{identifier, status})
	}
	add("not_open", true, m.state == "opened", false)
	add("draft_status", true, !m.isDraft(), false)
	add("commits_status", true, true, false)
	add("discussions_not_resolved", c.ThreadsMustBeResolved, !slices.Contains(m.threads, false), false)
	pipeline := m.pipelineStatus()
	add("ci_must_pass", c.PipelineMustSucceed, pipeline == "success" || pipeline == "skipped" && c.SkippedSucceeds, pipeline == "running" || pipeline == "pending")
	if c.Paid {
		add("requested_changes", true, len(m.objectors) == 0, false)
		add("not_approved", true, m.isApproved(), m.syncing)
	}
	for _, identifier := range slices.Sorted(maps.Keys(m.checks)) {
		checks = append(checks, mergeCheck{identifier, m.checks[identifier]})
	}
	add("conflict", true, m.mergeability == "can_be_merged", m.mergeability == "unchecked")
	mustBeAhead := c.MergeMethod != "merge" && !c.AutomaticRebase && m.state == "opened"
	add("need_rebase", mustBeAhead, mustBeAhead && !m.isBehind(), false)
	return checks
}

func (m *MergeRequest) isBehind() bool {
	return !m.server.Contains(string(m.head()), m.server.QuickHead(m.target))
}

// isApproved counts no approval of the author's.
func (m *MergeRequest) isApproved() bool {
	c := &m.server.settings
	rules := slices.Clone(c.ApprovalRules)
	if slices.ContainsFunc(c.protectionsOf(m.target), func(p Protection) bool { return p.CodeOwners }) {
		rules = append(rules, ApprovalRule{Required: 1, Approvers: []string{Lead}})
	}
	for _, rule := range rules {
		for _, user := range m.approvers {
			if user != m.author && (slices.Contains(rule.Approvers, user) || rule.Approvers == nil && c.Members[user] >= Developer) {
				rule.Required--
			}
		}
		if rule.Required > 0 && (rule.Branch == "" || rule.Branch == m.target) {
			return false
		}
	}
	return true
}

// detailedStatus names only the first obstacle.
func (m *MergeRequest) detailedStatus() string {
	checks := m.mergeChecks()
	switch i := slices.IndexFunc(checks, mergeCheck.blocks); {
	case m.state == "opened" && m.mergeability == "unchecked":
		return "unchecked"
	case i < 0:
		return "mergeable"
	case checks[i].status == "checking":
		return map[string]string{"ci_must_pass": "ci_still_running", "not_approved": "approvals_syncing"}[checks[i].identifier]
	default:
		return checks[i].identifier
	}
}

// A mergeCall is the body of a call to merge.
type mergeCall struct {
	SHA           entity.SHA
	Squash        bool
	MergeMessage  string `json:"merge_commit_message"`
	SquashMessage string `json:"squash_commit_message"`
	RemoveSource  *bool  `json:"should_remove_source_branch"`
}

// accept merges into the target as it is now. It goes by the head that the last background job
// saw, so it does not notice a push that has just arrived.
func (m *MergeRequest) accept(req *http.Request) reply {
	s := m.server
	var call mergeCall
	switch s.decode(req, &call); {
	case !s.settings.botMayMerge(m.target):
		return plainly(http.StatusUnauthorized)
	case call.SHA != "" && call.SHA != m.head():
		return refuse(http.StatusConflict, "SHA does not match HEAD of source branch: "+string(m.head()))
	}
	m.squash = m.squash || call.Squash
	base := s.QuickHead(m.target)
	var tip, squashed entity.SHA
	if m.state == "opened" {
		tip, squashed = m.combine(base, call)
		m.mergeability = map[bool]string{true: "can_be_merged", false: "cannot_be_merged"}[tip != ""]
	}
	if slices.ContainsFunc(m.mergeChecks(), mergeCheck.blocks) {
		return plainly(http.StatusMethodNotAllowed)
	}
	if !s.Swap(m.target, base, tip) {
		return refuse(http.StatusUnprocessableEntity, "Branch cannot be merged")
	}
	m.setState("merged")
	if m.squashCommit, m.landed = squashed, []entity.SHA{tip}; s.settings.MergeMethod != "ff" {
		m.mergeCommit = tip
	}
	s.enqueuePush(Bot, m.target, base, tip)
	if *cmp.Or(call.RemoveSource, &m.removeSource) && !m.fork {
		s.Delete(m.source)
	}
	return ok(m.toAPI())
}

// combine squashes on the merge base, then rebases if the method needs that, and then merges.
// The tip is "" after a conflict.
func (m *MergeRequest) combine(base entity.SHA, call mergeCall) (tip, squashed entity.SHA) {
	c, git, tip := &m.server.settings, gittest.Merger{Remote: m.server.Remote, Committer: "Queue <" + Bot + "@noreply.gitlab.test>"}, m.head()
	squashes := c.Squash == "always" || m.squash && c.Squash != "never"
	if squashes {
		tip = git.Squash(entity.SHA(git.Git("merge-base", string(base), string(tip))), tip, cmp.Or(call.SquashMessage, m.title))
	}
	if c.MergeMethod != "merge" && m.isBehind() {
		tip = git.Rebase(base, tip)
	}
	if squashes {
		squashed = tip
	}
	if c.MergeMethod != "ff" && tip != "" {
		standard := strings.Join([]string{"Merge branch '" + m.source + "' into '" + m.target + "'", m.title}, "\n\n")
		tip = git.Merge(base, tip, cmp.Or(call.MergeMessage, standard))
	}
	return tip, squashed
}
