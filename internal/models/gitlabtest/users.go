package gitlabtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// This file has what users do to a merge request, and the webhook's deliveries that follow.

// act makes a user's change, which may add to the attributes of its event. The action of a
// comment is "create".
func (m *MergeRequest) act(action string, change func(attributes object)) {
	s := m.server
	var req *http.Request
	s.act(func() {
		attributes, before := object{"action": action}, labelsToHook(m.labels)
		change(attributes)
		kind, event, changes := "merge_request", "Merge Request Hook", object{}
		if action == "create" {
			kind, event = "note", "Note Hook"
		}
		if len(before) != len(m.labels) {
			changes["labels"] = object{"previous": before, "current": labelsToHook(m.labels)}
		}
		body, err := json.Marshal(object{"object_kind": kind, "project": object{"path_with_namespace": Project}, "object_attributes": attributes, "changes": changes})
		require.NoError(s.t, err)
		if s.hookURL != "" {
			req, err = http.NewRequest(http.MethodPost, s.hookURL, bytes.NewReader(body))
			require.NoError(s.t, err)
			req.Header = http.Header{"Content-Type": {"application/json"}, "X-Gitlab-Event": {event}, "X-Gitlab-Token": {forgetest.WebhookSecret}}
		}
	})
	if req != nil {
		forgetest.Deliver(s.t, req)
	}
}

func labelsToHook(titles []string) []object {
	list := []object{}
	for _, title := range titles {
		list = append(list, object{"title": title})
	}
	return list
}

func (m *MergeRequest) edit(change func()) { m.act("update", func(object) { change() }) }

// Number implements [forgetest.Pull].
func (m *MergeRequest) Number() int64 { return m.iid }

// URL implements [forgetest.Pull].
func (m *MergeRequest) URL() string { return fmt.Sprint(m.server.Page(), "/-/merge_requests/", m.iid) }

// State implements [forgetest.Pull].
func (m *MergeRequest) State() (state forgetest.PullState) {
	m.server.act(func() {
		state = forgetest.PullState{
			Head: m.head(), Branch: m.source, Base: m.target, Closed: m.state == "closed" || m.state == "merged", Merged: m.state == "merged",
			Labelled: slices.Contains(m.labels, forgetest.Label),
		}
		for _, n := range m.notes {
			if n.author == Bot && !n.system {
				state.Replies = append(state.Replies, n.body)
			}
		}
	})
	return state
}

// commit makes a commit on the source branch. A fork's is on no branch of the project.
func (m *MergeRequest) commit(s *Server, c gittest.Commit) entity.SHA {
	if !m.fork {
		return s.Commit(m.source, c).Head
	}
	defer s.Delete("fork/" + m.source)
	return s.Commit("fork/"+m.source, c).Head
}

// Push implements [forgetest.Pull].
func (m *MergeRequest) Push(files gittest.Files) {
	c := gittest.Commit{Files: files, Message: "Change " + m.source}
	if m.fork || m.server.QuickHead(m.source) == "" {
		c.Base = string(m.State().Head)
	}
	m.pushed(m.commit(m.server, c))
}

// ForcePush implements [forgetest.Pull].
func (m *MergeRequest) ForcePush(head entity.SHA) {
	if !m.fork {
		m.server.ForcePush(m.source, string(head))
	}
	m.pushed(head)
}

func (m *MergeRequest) pushed(head entity.SHA) {
	m.act("update", func(attributes object) {
		attributes["oldrev"] = m.head()
		m.server.enqueue(func() {
			if !m.fork {
				head = m.server.QuickHead(m.source)
			}
			if m.state == "opened" {
				m.sourcePushed(m.author, head)
			}
		})
	})
}

// Close implements [forgetest.Pull].
func (m *MergeRequest) Close() {
	m.act("close", func(object) {
		if m.state == "opened" {
			m.setState("closed")
		}
	})
}

// SetDraft implements [forgetest.Pull].
func (m *MergeRequest) SetDraft(draft bool) {
	m.edit(func() {
		if m.title, m.updated = strings.TrimPrefix(m.title, "Draft: "), m.server.now(); draft {
			m.title = "Draft: " + m.title
		}
	})
}

// Retarget implements [forgetest.Pull].
func (m *MergeRequest) Retarget(base string) { m.edit(func() { m.retarget(m.author, base) }) }

// Label implements [forgetest.Pull].
func (m *MergeRequest) Label(by forgetest.Person) { m.SetLabel(by, forgetest.Label, true) }

// Unlabel implements [forgetest.Pull].
func (m *MergeRequest) Unlabel(by forgetest.Person) { m.SetLabel(by, forgetest.Label, false) }

// SetLabel adds or removes any label.
func (m *MergeRequest) SetLabel(by forgetest.Person, label string, on bool) {
	m.edit(func() { m.setLabel(logins[by], label, on) })
}

// Comment implements [forgetest.Pull].
func (m *MergeRequest) Comment(by forgetest.Person, body string) {
	m.act("create", func(attributes object) { attributes["note"] = m.addComment(logins[by], body).body })
}

// EditComment implements [forgetest.Pull].
func (m *MergeRequest) EditComment(body string) {
	m.edit(func() {
		for _, n := range slices.Backward(m.notes) {
			if n.author != Bot && !n.system {
				n.edit(body)
				return
			}
		}
		require.Fail(m.server.t, "there is no comment to edit")
	})
}

// review replaces a user's earlier one, and adds the user to a list.
func (m *MergeRequest) review(by forgetest.Person, list *[]string, note string) {
	m.edit(func() {
		same := func(user string) bool { return user == logins[by] }
		m.approvers, m.objectors = slices.DeleteFunc(m.approvers, same), slices.DeleteFunc(m.objectors, same)
		*list = append(*list, logins[by])
		m.server.enqueue(func() { m.addSystemNote(logins[by], note) })
	})
}

// Approve implements [forgetest.Pull].
func (m *MergeRequest) Approve(by forgetest.Person) {
	m.review(by, &m.approvers, "approved this merge request")
}

// RequestChanges implements [forgetest.Pull].
func (m *MergeRequest) RequestChanges(by forgetest.Person) {
	m.review(by, &m.objectors, "requested changes")
}

// Dismiss implements [forgetest.Pull].
func (m *MergeRequest) Dismiss() { m.edit(func() { m.approvers, m.objectors = nil, nil }) }

// OpenThread implements [forgetest.Pull].
func (m *MergeRequest) OpenThread() { m.edit(func() { m.threads = append(m.threads, false) }) }

// ResolveThreads implements [forgetest.Pull].
func (m *MergeRequest) ResolveThreads() {
	m.edit(func() { m.threads = slices.Repeat([]bool{true}, len(m.threads)) })
}

// SetMergeCheck gives it a further check, such as "merge_request_blocked", with a status such as "failed".
func (m *MergeRequest) SetMergeCheck(identifier, status string) {
	m.edit(func() { m.checks = map[string]string{identifier: status} })
}

// TickSquash ticks its box for squashing.
func (m *MergeRequest) TickSquash() { m.edit(func() { m.squash, m.updated = true, m.server.now() }) }
