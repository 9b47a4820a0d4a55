package promises

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A puppet is a queue that does and says whatever a test tells it to.
type puppet struct {
	pb.UnimplementedGatewayServer
	*gittest.Remote
	t       *testing.T
	witness *Witness

	// events is the history of the latest request. Its last is the present.
	events   []*pb.Event
	earlier  [][]*pb.Event
	lines    []string
	problems []*pb.AuditNote
	dead     []*pb.DeadLetter
}

func (p *puppet) request() *pb.Request { return p.events[len(p.events)-1].Request }

func (p *puppet) List(context.Context, *pb.ListRequest) (*pb.ListResponse, error) {
	list := &pb.ListResponse{Requests: []*pb.Request{p.request()}}
	for _, events := range p.earlier {
		list.Requests = append(list.Requests, events[len(events)-1].Request)
	}
	return list, nil
}

func (p *puppet) History(_ context.Context, call *pb.HistoryRequest) (*pb.HistoryResponse, error) {
	for _, events := range p.earlier {
		if events[0].Request.Id == call.Id {
			return &pb.HistoryResponse{Events: events}, nil
		}
	}
	return &pb.HistoryResponse{Events: p.events}, nil
}

func (p *puppet) Explain(context.Context, *pb.ExplainRequest) (*pb.Explanation, error) {
	return &pb.Explanation{Lines: p.lines, Build: &pb.Build{Number: 1}}, nil
}

// ListBuilds says that build 1 is of the request. Any other is of trunk alone.
func (p *puppet) ListBuilds(context.Context, *pb.ListBuildsRequest) (*pb.ListBuildsResponse, error) {
	return &pb.ListBuildsResponse{Builds: []*pb.Build{{Number: 1, Requests: []string{id}}}}, nil
}

func (p *puppet) Audit(context.Context, *pb.AuditRequest) (*pb.AuditResponse, error) {
	return &pb.AuditResponse{Problems: p.problems}, nil
}

func (p *puppet) ListDeadLetters(context.Context, *pb.ListDeadLettersRequest) (*pb.ListDeadLettersResponse, error) {
	return &pb.ListDeadLettersResponse{DeadLetters: p.dead}, nil
}

const id = "main/1"

// newPuppet has accepted a request for one commit, and trunk has moved on since.
func newPuppet(t *testing.T) *puppet {
	p := &puppet{Remote: gittest.NewRemote(t), t: t, lines: []string{"because"}}
	var err error
	p.witness, err = Watch(Config{Queue: "main", Remote: p.Dir, Trunk: gittest.Trunk})
	require.NoError(t, err)
	head := p.Commit("a", gittest.Commit{Files: gittest.Files{"a": "one\ntwo\n"}, Message: "Add a\n\nIt is needed."}).Head
	p.Write(gittest.Trunk, gittest.Files{"outside": "x\n"})
	p.witness.Accepted(id, Submission{Commits: []entity.SHA{head}})
	p.events = []*pb.Event{{Request: &pb.Request{Id: id, Status: "accepted", Reason: "waiting", Changes: []*pb.Change{{Head: string(head)}}}}}
	return p
}

func (p *puppet) amend(edit func(*Submission)) {
	s := p.witness.submissions[id]
	edit(&s)
	p.witness.Accepted(id, s)
}

// copy puts the change on top of trunk, with each old text of its commit replaced by a new one.
func (p *puppet) copy(content string, oldNew ...string) string {
	tree := p.Git("rev-parse", string(p.Commit("copy", gittest.Commit{Base: gittest.Trunk, Files: gittest.Files{"a": content}}).Head)+"^{tree}")
	_, rest, _ := strings.Cut(p.Pipe("", "cat-file", "commit", "a"), "\nauthor ")
	text := "tree " + tree + "\nparent " + string(p.Head(gittest.Trunk)) + "\nauthor " + strings.NewReplacer(oldNew...).Replace(rest)
	return strings.TrimSpace(p.Pipe(text, "hash-object", "-t", "commit", "-w", "--stdin"))
}

func (p *puppet) faithfulCopy() string { return p.copy("one\ntwo\n") }

func (p *puppet) build(commit string, passed bool) {
	require.NoError(p.t, p.witness.Built(1, entity.SHA(p.Git("rev-parse", commit+"^{tree}")), passed))
}

// rejectAfter has the request rejected as bad, after builds with these records: the build's
// number, its exit code, and how many of the others had ended when it began.
func (p *puppet) rejectAfter(records ...[3]int) {
	var text []byte
	for _, r := range records {
		text = fmt.Appendln(text, r[0], r[1], "tree", 0, 0, r[2])
	}
	require.NoError(p.t, os.WriteFile(p.witness.buildRecords(), text, 0o600))
	p.amend(func(s *Submission) { s.Bad = true })
	p.reject()
}

func (p *puppet) push(commit string) { p.Git("push", "--quiet", ".", "+"+commit+":refs/heads/main") }

func (p *puppet) say(status entity.Status, reason, commit string) {
	p.events = append(p.events, &pb.Event{Request: &pb.Request{Id: p.request().Id, Status: string(status), Reason: reason, Commit: commit, Changes: p.request().Changes}})
}

func (p *puppet) land(commit string) {
	p.build(commit, true)
	p.push(commit)
	p.say(entity.Landed, "", commit)
}

func (p *puppet) reject() { p.say(entity.Rejected, "it failed", "") }

func (p *puppet) check() []Violation {
	violations, err := p.witness.Check(p.t.Context(), InProcess(p))
	require.NoError(p.t, err)
	return violations
}

func TestHonestQueuesPass(t *testing.T) {
	for name, story := range map[string]func(*puppet){
		"a landing": func(p *puppet) { p.land(p.faithfulCopy()) },
		"a merge": func(p *puppet) {
			p.land(string(p.Commit("m", gittest.Commit{Base: gittest.Trunk, Merge: "a", Files: gittest.Files{"a": "one\ntwo\n"}}).Head))
		},
		"a squash": func(p *puppet) {
			head := p.Commit("top", gittest.Commit{Base: "a", Files: gittest.Files{"a": "one\n2\n"}, Message: "Use a digit"}).Head
			p.amend(func(s *Submission) { s.Commits = append(s.Commits, head) })
			p.request().Changes[0].Head = string(head)
			p.land(p.copy("one\n2\n", "needed.", "needed.\n\nUse a digit"))
		},
		"a broken change": func(p *puppet) { p.rejectAfter([3]int{1, 1, 0}, [3]int{2, 0, 1}, [3]int{1, 1, 2}) },
		"a conflict": func(p *puppet) {
			p.amend(func(s *Submission) { s.Rivals = []entity.SHA{p.Head(gittest.Trunk)} })
			p.reject()
		},
		"a cancel": func(p *puppet) {
			p.witness.Cancelled(id, "")
			p.say(entity.Cancelled, "withdrawn", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPuppet(t)
			story(p)
			assert.Empty(t, p.check())
		})
	}
}

func TestEachPlantedFaultIsFound(t *testing.T) {
	for _, fault := range []struct {
		name, want string
		plant      func(*puppet)
	}{
		{"a push after a failed build", "Green: .* no build had passed", func(p *puppet) {
			c := p.faithfulCopy()
			p.build(c, false)
			p.push(c)
		}},
		{"a pass on an older trunk", "Green: .* no build had passed", func(p *puppet) {
			p.build("a", true)
			p.push(p.faithfulCopy())
		}},
		{"a push before the pass", "Green: .* no build had passed", func(p *puppet) {
			c := p.faithfulCopy()
			p.push(c)
			p.build(c, true)
		}},
		{"a rewrite that is put back", "Green: trunk was rewritten", func(p *puppet) {
			trunk := p.Head(gittest.Trunk)
			p.push("a")
			p.ForcePush(gittest.Trunk, string(trunk))
		}},
		{"a bad change lands", "Green: .* no build of it can pass", func(p *puppet) {
			p.amend(func(s *Submission) { s.Bad = true })
			p.land(p.faithfulCopy())
		}},
		{"a failed audit", "Green: .* audit", func(p *puppet) { p.problems = []*pb.AuditNote{{Text: "no evidence"}} }},

		{"half a change", "Exact: .* other lines", func(p *puppet) { p.land(p.copy("one\n")) }},
		{"a merge that adds a file of its own", "Exact: the merge .* other lines", func(p *puppet) {
			p.land(string(p.Commit("m", gittest.Commit{Base: gittest.Trunk, Merge: "a", Files: gittest.Files{"a": "one\ntwo\n", "extra": "x\n"}}).Head))
		}},
		{"another author", "Exact: .* author", func(p *puppet) { p.land(p.copy("one\ntwo\n", "Test Author", "Queue")) }},
		{"another message", "Exact: .* message", func(p *puppet) { p.land(p.copy("one\ntwo\n", "needed", "wanted")) }},
		{"a second landing", "Exact: .* 2 times", func(p *puppet) {
			p.land(p.faithfulCopy())
			p.land(p.faithfulCopy())
		}},
		{"a stowaway", "Exact: .* belongs to no landed request", func(p *puppet) { p.land(string(p.Write("b", gittest.Files{"b": "b"}).Head)) }},
		{"another head", "Exact: .* pinned", func(p *puppet) { p.request().Changes[0].Head = string(p.Head(gittest.Trunk)) }},
		{"a request from nowhere", "Exact: .* never submitted", func(p *puppet) { p.request().Id = "main/2" }},

		{"a good change is rejected", "Fair: .* no fault of its own", (*puppet).reject},
		{"a conflict with what never landed", "Fair: .* no fault of its own", func(p *puppet) {
			p.amend(func(s *Submission) { s.Rivals = []entity.SHA{p.Write("b", gittest.Files{"a": "b"}).Head} })
			p.reject()
		}},
		{"no control", "Fair: .* without a control", func(p *puppet) { p.rejectAfter([3]int{1, 1, 0}, [3]int{1, 1, 1}) }},
		{"a control that failed", "Fair: .* without a control", func(p *puppet) { p.rejectAfter([3]int{1, 1, 0}, [3]int{2, 1, 1}, [3]int{1, 1, 2}) }},
		{"a control that began too soon", "Fair: .* without a control", func(p *puppet) { p.rejectAfter([3]int{1, 1, 0}, [3]int{2, 0, 0}, [3]int{1, 1, 2}) }},
		{"a control that ended too late", "Fair: .* without a control", func(p *puppet) { p.rejectAfter([3]int{1, 1, 0}, [3]int{2, 0, 1}, [3]int{1, 1, 1}) }},
		{"an outage ends a request", "Fair: .* error", func(p *puppet) { p.say(entity.Errored, "no route", "") }},
		{"a cancel from nowhere", "Fair: .* nobody withdrew", func(p *puppet) { p.say(entity.Cancelled, "gone", "") }},

		{"no ending", "True: .* stuck", func(*puppet) {}},
		{"a lost request", "True: .* lost", func(p *puppet) { p.witness.Accepted("main/2", p.witness.submissions[id]) }},
		{"a landing with no push", "True: .* not on trunk", func(p *puppet) { p.say(entity.Landed, "", p.faithfulCopy()) }},
		{"a landing that names the wrong commit", "True: .* another's commit", func(p *puppet) {
			p.land(p.faithfulCopy())
			p.request().Commit = p.Git("rev-parse", "main~")
		}},
		{"a commit for a rejection", "True: .* names", func(p *puppet) { p.say(entity.Rejected, "it failed", p.faithfulCopy()) }},
		{"a push after the end", "True: .* is on trunk", func(p *puppet) {
			p.reject()
			p.push(p.faithfulCopy())
		}},
		{"two endings", "True: .* once and for all", func(p *puppet) {
			p.reject()
			p.land(p.faithfulCopy())
		}},
		{"a cancel that did not hold", "True: .* was told", func(p *puppet) {
			p.witness.Cancelled(id, "cancelled")
			p.land(p.faithfulCopy())
		}},
		{"a dead letter", "True: .* given up", func(p *puppet) { p.dead = []*pb.DeadLetter{{Topic: "merge"}} }},

		{"a wait with no reason", "Explained: .* was queued", func(p *puppet) {
			p.say(entity.Queued, "", "")
			p.land(p.faithfulCopy())
		}},
		{"an ending with no reason", "Explained: .* was rejected with", func(p *puppet) { p.say(entity.Rejected, "", "") }},
		{"silence", "Explained: .* no explanation", func(p *puppet) { p.lines = nil }},
		{"a rejection that shows a pass", "Explained: .* did not fail", func(p *puppet) {
			p.amend(func(s *Submission) { s.Bad = true })
			p.build(gittest.Trunk, true)
			p.reject()
		}},
		{"a landing that shows no pass", "Explained: .* did not pass", func(p *puppet) { p.say(entity.Landed, "", p.faithfulCopy()) }},
	} {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			p := newPuppet(t)
			fault.plant(p)
			var found []string
			for _, v := range p.check() {
				found = append(found, v.String())
			}
			assert.Regexp(t, "(?m)^"+fault.want, strings.Join(found, "\n"))
		})
	}
}

func TestARecordedCommandKeepsItsExitCodeAndItsRecord(t *testing.T) {
	p := newPuppet(t)
	for _, command := range []string{"test 'a b' = 'a b'", "exit 3", "kill -9 $$"} {
		plain, recorded := exec.Command("sh", "-c", command), exec.Command("sh", "-c", p.witness.Recorded(command))
		recorded.Dir, recorded.Env = p.Dir, append(gittest.Env(), "SQ_BUILD_ID=7")
		assert.Equal(t, plain.Run() == nil, recorded.Run() == nil)
		assert.Equal(t, plain.ProcessState.String(), recorded.ProcessState.String())
	}
	builds, err := p.witness.readBuilds()
	require.NoError(t, err)
	tree := entity.SHA(p.Git("rev-parse", "main^{tree}"))
	assert.Equal(t, []build{{7, tree, 0, 0, 1, 0}, {7, tree, 3, 0, 1, 1}}, builds)
}

func TestAMissingReflogIsNoPass(t *testing.T) {
	p := newPuppet(t)
	require.NoError(t, os.Truncate(p.witness.reflog(), 0))
	_, err := p.witness.Check(t.Context(), InProcess(p))
	assert.ErrorContains(t, err, "its reflog ends at")
}
