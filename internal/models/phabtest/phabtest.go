// Package phabtest is a model of Phabricator on loopback, whose diffs are made of
// real commits.
package phabtest

import (
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/phabricator"
)

const (
	// Token is the one that the server accepts.
	Token = "api-conduittokenconduittoken0123"
	// Repository is the short name of the one repository.
	Repository = "app"

	repositoryPHID = "PHID-REPO-app"
)

// A Server answers Conduit calls.
type Server struct {
	URL string
	// Work is the authors' clone. Nothing that is under test can reach it.
	Work *gittest.Remote
	// Staging is the repository's staging area.
	Staging *gittest.Remote

	origin *gittest.Remote

	mu        sync.Mutex
	revisions []*Revision
	diffs     []diff
	calls     int
	failWith  int
}

// A Revision is what people can edit. Its zero values are those of an accepted one.
type Revision struct {
	Title string
	// Status is empty for "accepted".
	Status string
	// Foreign puts it in another repository, and Hidden out of the token's sight.
	Foreign, Hidden bool

	diff int
}

// A Diff says how to run arc diff.
type Diff struct {
	// Head and Base are revisions in [Server.Work]. Base defaults to Head's parent.
	Head, Base string
	// Onto is the remote branch that Head tracks. It defaults to trunk.
	Onto string
	// Staged pushes Head to the staging area.
	Staged bool
	// SkipBinaries uploads no binary file.
	SkipBinaries bool
	// Pasted makes it a bare patch, with no base, branch or commits.
	Pasted bool
}

type diff struct {
	revision int
	patch    string
	refs     []fields
	commits  []fields
}

// New starts a server for the repository at origin.
func New(t testing.TB, origin *gittest.Remote) *Server {
	t.Helper()
	s := &Server{Work: gittest.NewRemote(t), Staging: gittest.NewRemote(t), origin: origin}
	s.Pull()
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Config is that of a client of the server and its staging area.
func (s *Server) Config() phabricator.Config {
	return phabricator.Config{URL: s.URL, Token: Token, Repository: Repository, Staging: s.Staging.Dir}
}

// Pull brings the authors' trunk up to date.
func (s *Server) Pull() {
	s.Work.Git("fetch", "--quiet", s.origin.Dir, "+"+gittest.Trunk+":"+gittest.Trunk)
}

// Propose commits files to a branch of the authors' clone, and makes an accepted
// revision of that commit, with the branch's name for a title.
func (s *Server) Propose(branch string, files gittest.Files, d Diff) (name string) {
	s.Work.Write(branch, files)
	d.Head = branch
	return s.Create(branch, d)
}

// Create makes an accepted revision, and returns its name, such as D1.
func (s *Server) Create(title string, d Diff) (name string) {
	s.mu.Lock()
	s.revisions = append(s.revisions, &Revision{Title: title})
	name = fmt.Sprint("D", len(s.revisions))
	s.mu.Unlock()
	s.Update(name, d)
	return name
}

// Copy makes a revision with the same patch as another, without running git.
func (s *Server) Copy(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := *s.revisions[numberOf(name)-1]
	d := s.diffs[r.diff-1]
	d.revision, r.diff = len(s.revisions)+1, len(s.diffs)+1
	s.revisions, s.diffs = append(s.revisions, &r), append(s.diffs, d)
	return fmt.Sprint("D", d.revision)
}

var (
	// Phabricator keeps neither the ids of text files nor how alike two files are.
	unkept = regexp.MustCompile(`(?m)^similarity index .*\n|^index .*\n(---)`)
	binary = regexp.MustCompile(`(?m)^index .*\nGIT binary patch\n(?:.+\n)+\n(?:.+\n)+\n`)
)

// notUploaded is how Phabricator writes a binary file that it does not have.
const notUploaded = "index 0000000000000000000000000000000000000000..0000000000000000000000000000000000000000\n" +
	"GIT binary patch\nliteral 0\nHc$@<O00001\n\nliteral 0\nHc$@<O00001\n\n"

// Update gives a revision a new diff. It stays accepted, as is Phabricator's default.
func (s *Server) Update(name string, d Diff) {
	if d.Base == "" {
		d.Base = d.Head + "^"
	}
	if d.Onto == "" {
		d.Onto = gittest.Trunk
	}
	patch := s.Work.Pipe("", "-c", "core.quotePath=false", "diff", "--binary", "--full-index", "--find-renames", d.Base, d.Head, "--")
	made := diff{revision: numberOf(name), patch: unkept.ReplaceAllString(patch, "$1") + "\n", refs: []fields{}, commits: []fields{}}
	if d.SkipBinaries {
		made.patch = binary.ReplaceAllLiteralString(made.patch, notUploaded)
	}
	if !d.Pasted {
		head := strings.Split(s.Work.Git("log", "-1", "--format=%H%n%an%n%ae", d.Head, "--"), "\n")
		made.refs = []fields{{"type": "branch", "name": d.Head}, {"type": "onto", "name": d.Onto}, {"type": "base", "identifier": s.Work.Git("rev-parse", d.Base)}}
		made.commits = []fields{{"identifier": head[0], "author": fields{"name": head[1], "email": head[2]}}}
	}
	s.mu.Lock()
	s.diffs = append(s.diffs, made)
	s.revisions[made.revision-1].diff = len(s.diffs)
	s.mu.Unlock()
	if d.Staged {
		s.Stage(name, d.Head)
	}
}

// Stage points the staging tag of a revision's diff at a commit of the authors'
// clone. An empty commit deletes the tag.
func (s *Server) Stage(name, commit string) {
	s.Work.Git("push", "--quiet", "--force", s.Staging.Dir, fmt.Sprintf("%s:refs/tags/phabricator/diff/%d", commit, s.DiffID(name)))
}

// DiffID returns the id of a revision's current diff.
func (s *Server) DiffID(name string) (id int) {
	s.Edit(name, func(r *Revision) { id = r.diff })
	return id
}

// Edit changes a revision.
func (s *Server) Edit(name string, edit func(*Revision)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(s.revisions[numberOf(name)-1])
}

// Revoked is given to [Server.FailWith] to have the server refuse its own token.
const Revoked = -1

// FailWith has every call answered with an HTTP status, until it is given 0.
func (s *Server) FailWith(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failWith = status
}

// Calls counts the calls so far.
func (s *Server) Calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}
