package gitlabtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A MergeRequest is one of the project's. Its methods are those of a [forgetest.Pull].
type MergeRequest struct {
	server *Server
	iid    int64
	author string

	title, description string
	source, target     string
	fork               bool
	// state is opened, closed, locked or merged.
	state                string
	squash, removeSource bool
	labels               []string
	updated              time.Time
	// versions has one for each time that the diff was made, oldest first.
	versions    []version
	notes       []*note
	labelEvents []object

	approvers, objectors []string
	// syncing is set from a push until it is known whether that resets the approvals.
	syncing bool
	// threads says of each whether it is resolved.
	threads []bool
	// checks are further merge checks, by their identifiers.
	checks map[string]string
	// mergeability is unchecked after every push, and then can_be_merged or cannot_be_merged.
	mergeability string

	// Only a merge commit and a squashed commit are shown. landed has all that a merge put on the target.
	mergeCommit, squashCommit entity.SHA
	landed                    []entity.SHA
}

type version struct {
	head entity.SHA
	at   time.Time
}

func (m *MergeRequest) head() entity.SHA { return m.versions[len(m.versions)-1].head }

func (m *MergeRequest) isDraft() bool { return strings.HasPrefix(m.title, "Draft:") }

// touch is what a change to anything but the merge request's own row does.
func (m *MergeRequest) touch() {
	if now := m.server.now(); now.Sub(m.updated) > time.Minute {
		m.updated = now
	}
}

func (m *MergeRequest) addVersion(head entity.SHA) {
	m.versions, m.mergeability = append(m.versions, version{head, m.server.now()}), "unchecked"
	m.server.WriteRef(fmt.Sprintf("refs/merge-requests/%d/head", m.iid), head)
}

func (m *MergeRequest) setState(state string) { m.state, m.updated = state, m.server.now() }

func (m *MergeRequest) retarget(user, target string) {
	m.addSystemNote(user, fmt.Sprintf("changed target branch from `%s` to `%s`", m.target, target))
	m.target, m.updated = target, m.server.now()
	m.addVersion(m.head())
	if m.server.settings.Paid && m.server.settings.ResetApprovals {
		m.approvers = nil
	}
}

// setLabel makes an event only if the label changes.
func (m *MergeRequest) setLabel(user, label string, on bool) {
	if slices.Contains(m.labels, label) == on {
		return
	}
	action := "remove"
	if m.labels = slices.DeleteFunc(m.labels, func(l string) bool { return l == label }); on {
		action, m.labels = "add", append(m.labels, label)
	}
	m.touch()
	m.labelEvents = append(m.labelEvents, object{
		"id": m.server.nextID(), "action": action, "created_at": m.server.now(), "user": userToAPI(user), "label": object{"name": label},
	})
}

func (s *Server) open(m *MergeRequest, head entity.SHA) *MergeRequest {
	m.server, m.iid, m.squash = s, int64(len(s.requests)+1), s.settings.Squash == "default_on"
	m.setState("opened")
	m.addVersion(head)
	s.requests = append(s.requests, m)
	return m
}

func (m *MergeRequest) sourceProject() int {
	if m.fork {
		return forkID
	}
	return projectID
}

func (m *MergeRequest) toAPI() object {
	return object{
		"id": 5000 + m.iid, "iid": m.iid, "title": m.title, "description": orNull(m.description), "state": m.state, "draft": m.isDraft(),
		"updated_at": m.updated, "author": userToAPI(m.author), "labels": append([]string{}, m.labels...), "sha": m.head(),
		"source_branch": m.source, "target_branch": m.target, "source_project_id": m.sourceProject(), "target_project_id": projectID,
		"squash": m.squash, "force_remove_source_branch": m.removeSource, "detailed_merge_status": m.detailedStatus(),
		"merge_commit_sha": orNull(m.mergeCommit), "squash_commit_sha": orNull(m.squashCommit), "merge_error": nil,
		"user": object{"can_merge": m.server.settings.botMayMerge(m.target)},
	}
}

// onMergeRequest is route for a path below a merge request's.
func (s *Server) onMergeRequest(pattern string, handler func(*MergeRequest, *http.Request) reply) {
	method, path, _ := strings.Cut(pattern, " ")
	s.inProject(method+" /merge_requests/{iid}"+path, func(req *http.Request) reply {
		if iid := intValue(req.PathValue("iid")); iid >= 1 && iid <= len(s.requests) {
			return handler(s.requests[iid-1], req)
		}
		return refuse(http.StatusNotFound, "404 Not found")
	})
}

func (s *Server) routeMergeRequests() {
	s.inProject("POST /merge_requests", s.createMergeRequest)
	s.onMergeRequest("GET ", func(m *MergeRequest, _ *http.Request) reply { return ok(m.toAPI()) })
	s.onMergeRequest("PUT ", (*MergeRequest).update)
	s.onMergeRequest("PUT /merge", (*MergeRequest).accept)
	s.onMergeRequest("GET /resource_label_events", func(m *MergeRequest, _ *http.Request) reply { return ok(m.labelEvents) })
	s.onMergeRequest("GET /versions", func(m *MergeRequest, _ *http.Request) reply {
		var list []object
		for i, v := range slices.Backward(m.versions) {
			list = append(list, object{"id": i + 1, "head_commit_sha": v.head, "created_at": v.at})
		}
		return ok(list)
	})
	s.inProject("GET /repository/commits", func(req *http.Request) reply {
		var list []object
		for _, id := range strings.Fields(s.Git("rev-list", "--first-parent", "refs/heads/"+req.FormValue("ref_name"), "--")) {
			list = append(list, object{"id": id})
		}
		return ok(list)
	})
	s.inProject("GET /repository/commits/{sha}/merge_requests", func(req *http.Request) reply {
		var list []object
		for _, m := range s.requests {
			if commit := entity.SHA(req.PathValue("sha")); m.head() == commit || slices.Contains(m.landed, commit) {
				list = append(list, m.toAPI())
			}
		}
		return ok(list)
	})
}

func (s *Server) createMergeRequest(req *http.Request) reply {
	var asked struct {
		Title, Description string
		Source             string `json:"source_branch"`
		Target             string `json:"target_branch"`
		Remove             bool   `json:"remove_source_branch"`
	}
	s.decode(req, &asked)
	for _, m := range s.requests {
		if m.state == "opened" && !m.fork && m.source == asked.Source && m.target == asked.Target {
			return refuse(http.StatusConflict, []string{fmt.Sprintf("Another open merge request already exists for this source branch: !%d", m.iid)})
		}
	}
	switch head := s.QuickHead(asked.Source); {
	case len([]rune(asked.Title)) > 255:
		return refuse(http.StatusBadRequest, object{"title": []string{"is too long (maximum is 255 characters)"}})
	case head == "" || s.QuickHead(asked.Target) == "":
		return refuse(http.StatusBadRequest, object{"source_branch": []string{"does not exist"}})
	default:
		m := s.open(&MergeRequest{author: Bot, title: asked.Title, source: asked.Source, target: asked.Target, removeSource: asked.Remove}, head)
		m.description = m.runQuickActions(asked.Description)
		return created(m.toAPI())
	}
}

// update does not check that a new target exists.
func (m *MergeRequest) update(req *http.Request) reply {
	var asked struct {
		Target       string `json:"target_branch"`
		StateEvent   string `json:"state_event"`
		RemoveLabels string `json:"remove_labels"`
		Squash       *bool
	}
	m.server.decode(req, &asked)
	if m.server.settings.Members[Bot] < Developer {
		return plainly(http.StatusForbidden)
	}
	if asked.Target == m.source && !m.fork {
		return refuse(http.StatusUnprocessableEntity, []string{"You can't use same project/branch for source and target"})
	}
	if asked.Target != "" && asked.Target != m.target && m.state == "opened" {
		m.retarget(Bot, asked.Target)
	}
	if asked.StateEvent == "close" && m.state == "opened" {
		m.setState("closed")
	}
	if asked.Squash != nil {
		m.squash, m.updated = *asked.Squash, m.server.now()
	}
	for label := range strings.SplitSeq(asked.RemoveLabels, ",") {
		m.setLabel(Bot, label, false)
	}
	return ok(m.toAPI())
}
