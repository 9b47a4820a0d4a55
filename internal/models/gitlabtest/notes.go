package gitlabtest

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

type note struct {
	id               int64
	on               *MergeRequest
	author, body     string
	system           bool
	created, updated time.Time
	// announced is the time of its event.
	announced time.Time
}

func (n *note) toAPI() object {
	return object{
		"id": n.id, "body": n.body, "author": userToAPI(n.author), "system": n.system, "created_at": n.created, "updated_at": n.updated,
		"noteable_type": "MergeRequest", "noteable_id": 5000 + n.on.iid, "noteable_iid": n.on.iid,
	}
}

func (m *MergeRequest) newNote(user, body string) *note {
	now := m.server.now()
	n := &note{id: m.server.nextID(), on: m, author: user, body: body, created: now, updated: now}
	m.notes = append(m.notes, n)
	m.touch()
	return n
}

// addSystemNote makes no event.
func (m *MergeRequest) addSystemNote(user, body string) { m.newNote(user, body).system = true }

func (m *MergeRequest) addComment(user, body string) *note {
	s, n := m.server, m.newNote(user, body)
	s.enqueue(func() { n.announced, s.comments = s.now(), append(s.comments, n) })
	return n
}

func (n *note) edit(body string) {
	n.body, n.updated = body, n.on.server.now()
	n.on.touch()
}

// closeAction finds the one quick action that the model has. As on an older server, only a fence
// of exactly three backticks hides it.
var closeAction = regexp.MustCompile("(?ms)^```[^`\n]*\n.*?\n```$|^/close$")

// runQuickActions obeys the commands in a text, and returns the rest of it.
func (m *MergeRequest) runQuickActions(text string) string {
	return closeAction.ReplaceAllStringFunc(strings.TrimSpace(strings.ReplaceAll(text, "\r", "")), func(match string) string {
		if match != "/close" {
			return match
		}
		m.setState("closed")
		return ""
	})
}

func (s *Server) routeNotes() {
	s.inProject("GET /events", s.listEvents)
	s.onMergeRequest("GET /notes", func(m *MergeRequest, req *http.Request) reply {
		var list []object
		for _, n := range m.notes {
			list = append(list, n.toAPI())
		}
		if req.FormValue("sort") != "asc" {
			slices.Reverse(list)
		}
		return ok(list)
	})
	s.onMergeRequest("POST /notes", func(m *MergeRequest, req *http.Request) reply {
		var asked struct{ Body string }
		if s.decode(req, &asked); countSince(s.notesMade, time.Now().Truncate(time.Minute)) >= NotesPerMinute {
			s.limited++
			return refuse(http.StatusTooManyRequests, object{"error": "This endpoint has been requested too many times. Try again later."})
		}
		s.notesMade = append(s.notesMade, time.Now())
		return created(m.addComment(Bot, m.runQuickActions(asked.Body)).toAPI())
	})
	s.onMergeRequest("PUT /notes/{id}", func(m *MergeRequest, req *http.Request) reply {
		var asked struct{ Body string }
		s.decode(req, &asked)
		i := slices.IndexFunc(m.notes, func(n *note) bool { return n.id == int64(intValue(req.PathValue("id"))) })
		if i < 0 {
			return refuse(http.StatusNotFound, "404 Not found")
		}
		m.notes[i].edit(m.runQuickActions(asked.Body))
		return ok(m.notes[i].toAPI())
	})
}

// listEvents has only comments. It starts on the day after the one that it is given.
func (s *Server) listEvents(req *http.Request) reply {
	if req.FormValue("action") != "commented" {
		s.t.Errorf("the model has no events for %s", req.URL.RawQuery)
	}
	after, _ := time.Parse(time.DateOnly, req.FormValue("after")) // Without a day, all are listed.
	var list []object
	for _, n := range slices.Backward(s.comments) {
		if !n.announced.Before(after.AddDate(0, 0, 1)) {
			list = append(list, object{"action_name": "commented on", "target_type": "Note", "target_iid": n.id, "created_at": n.announced, "note": n.toAPI()})
		}
	}
	return ok(list)
}
