package gitlabtest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// jobLag is how many calls to the API a background job waits for.
	jobLag = 2
	// pipelinesPerPush is how many of a push's branches get a pipeline.
	pipelinesPerPush = 4
)

// background is the work that GitLab does after it has answered.
type background struct {
	jobs []job
	held bool
	// pushLog has a line for each push with git, and logRead is how much of it has been taken in.
	pushLog string
	logRead int64
}

type job struct {
	// due counts calls to the API.
	due int
	run func()
}

// watchPushes has git note each push, as GitLab's own hook does. A line has the push's option,
// and then the old commit, the new commit and the name of each ref.
func (s *Server) watchPushes() {
	s.pushLog = filepath.Join(s.Dir, "pushes")
	s.Git("config", "receive.advertisePushOptions", "true")
	s.Hook("post-receive", `line=${GIT_PUSH_OPTION_0:--}
while read -r update; do line="$line $update"; done
echo "$line" >>pushes`)
}

// readPushes makes jobs of the pushes that git has noted since the last look. Only the queue pushes with git.
func (s *Server) readPushes() {
	info, err := os.Stat(s.pushLog)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == s.logRead {
		return
	}
	log, err := os.ReadFile(s.pushLog)
	require.NoError(s.t, err)
	lines := string(log[s.logRead:])
	s.logRead = int64(len(log))
	for line := range strings.Lines(lines) {
		fields, started := strings.Fields(line), 0
		for update := range slices.Chunk(fields[1:], 3) {
			branch, isBranch := strings.CutPrefix(update[2], "refs/heads/")
			if !isBranch {
				continue
			}
			from, to := commitOrNone(update[0]), commitOrNone(update[1])
			s.enqueuePush(Bot, branch, from, to)
			if started++; to != "" && started <= pipelinesPerPush {
				s.startForPush(branch, to, fields[0] == "ci.skip")
			}
		}
	}
}

func commitOrNone(id string) entity.SHA {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return entity.SHA(id)
}

func (s *Server) enqueue(run func()) { s.jobs = append(s.jobs, job{len(s.calls) + jobLag, run}) }

func (s *Server) enqueuePush(user, branch string, from, to entity.SHA) {
	s.enqueue(func() {
		for _, m := range s.requests {
			switch {
			case m.state != "opened":
			case m.target == branch:
				m.targetPushed(from, to)
			case m.source == branch && !m.fork:
				m.sourcePushed(user, s.QuickHead(branch))
			}
		}
	})
}

func (s *Server) runDueJobs() { s.runJobs(func(j job) bool { return j.due <= len(s.calls) }) }

// settle runs all jobs, and those that they make.
func (s *Server) settle() {
	for s.runJobs(func(job) bool { return true }) {
	}
}

// runJobs runs the newest first, since GitLab's workers keep no order. It reports whether it ran any.
func (s *Server) runJobs(due func(job) bool) (ran bool) {
	if s.readPushes(); s.held {
		return false
	}
	all := s.jobs
	s.jobs = slices.DeleteFunc(slices.Clone(all), due)
	for _, j := range slices.Backward(all) {
		if due(j) {
			j.run()
			ran = true
		}
	}
	return ran
}

// HoldJobs keeps all background jobs from running, as on a busy server. Each call of the first
// function that it returns runs those that are waiting, and the second ends the hold.
func (s *Server) HoldJobs() (step, release func()) {
	hold := func(run func(), held bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held = false
		run()
		s.held = held
	}
	hold(s.settle, true)
	return func() { hold(func() { s.runJobs(func(job) bool { return true }) }, true) }, func() { hold(s.settle, false) }
}

// targetPushed marks the merge request as merged if this very push brought its recorded head.
func (m *MergeRequest) targetPushed(from, to entity.SHA) {
	s := m.server
	if m.mergeability = "unchecked"; from == "" || to == "" || !s.Contains(string(to), m.head()) || s.Contains(string(from), m.head()) {
		return
	}
	m.mergeCommit = m.head()
	for line := range strings.Lines(s.Git("rev-list", "--first-parent", "--parents", string(from+".."+to))) {
		if commits := strings.Fields(line); slices.Contains(commits[min(2, len(commits)):], string(m.head())) {
			m.mergeCommit = entity.SHA(commits[0])
		}
	}
	m.setState("merged")
}

// sourcePushed takes in a new head. One that the target has already leaves the merge request
// open and empty. Only a push that adds commits leaves a note.
func (m *MergeRequest) sourcePushed(user string, head entity.SHA) {
	s, old := m.server, m.head()
	switch head {
	case "":
		m.setState("closed")
		return
	case old:
		return
	}
	if m.addVersion(head); !s.Contains(string(old), head) {
		m.addSystemNote(user, "added 1 commit\n\n<ul><li>"+head.Short()+"</li></ul>")
	}
	if m.syncing = s.settings.Paid && s.settings.ResetApprovals; m.syncing {
		s.enqueue(func() {
			// A rebase keeps the approvals, if it keeps the patch.
			if m.syncing = false; m.state == "opened" && m.patchOf(old) != m.patchOf(head) {
				m.approvers = nil
			}
		})
	}
}

func (m *MergeRequest) patchOf(head entity.SHA) string {
	diff := m.server.Pipe("", "diff", "refs/heads/"+m.target+"..."+string(head), "--")
	return m.server.Pipe(diff, "patch-id", "--stable")
}
