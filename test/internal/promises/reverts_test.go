package promises

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A story ends with the one objection that it must get, or with none.
type story struct {
	name, want string
	tell       func(*puppet)
}

func tellEach(t *testing.T, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			p := newPuppet(t)
			s.tell(p)
			if found := p.check(); s.want == "" {
				assert.Empty(t, found)
			} else if assert.Len(t, found, 1) {
				assert.Regexp(t, "^"+s.want, found[0].String())
			}
		})
	}
}

// submit makes a further request, which is the one that the puppet speaks of from now on.
func (p *puppet) submit(s Submission) {
	var err error
	s.Since, err = p.witness.Now()
	require.NoError(p.t, err)
	next := p.request().Id + "0"
	p.witness.Accepted(next, s)
	p.earlier = append(p.earlier, p.events)
	p.events = []*pb.Event{{Request: &pb.Request{Id: next, Status: "accepted", Reason: "waiting", Changes: []*pb.Change{{Head: string(p.Head("a"))}}}}}
}

func (p *puppet) resubmit() {
	var commits []entity.SHA
	for id := range strings.FieldsSeq(p.Git("rev-list", "--reverse", "main..a")) {
		commits = append(commits, entity.SHA(id))
	}
	p.submit(Submission{Commits: commits})
}

// landed lands the first request, and returns its commit.
func (p *puppet) landed() string {
	c := p.faithfulCopy()
	p.land(c)
	return c
}

func (p *puppet) revertOutside() entity.SHA {
	return p.Commit(gittest.Trunk, gittest.Commit{Files: gittest.Files{"a": gittest.Deleted}, Message: "Take it out"}).Head
}

func (p *puppet) restoreOutside() {
	p.Commit(gittest.Trunk, gittest.Commit{Files: gittest.Files{"a": "one\ntwo\n"}, Message: "Put it back"})
}

// resubmitWithFix returns a copy of the fix alone, on trunk.
func (p *puppet) resubmitWithFix() string {
	p.Commit("a", gittest.Commit{Files: gittest.Files{"fix": "x\n"}, Message: "Fix a"})
	p.resubmit()
	p.Commit("copy", gittest.Commit{Base: gittest.Trunk, Files: gittest.Files{"fix": "x\n"}, Message: "Fix a"})
	_, rest, _ := strings.Cut(p.Pipe("", "cat-file", "commit", "a"), "\nauthor ")
	text := "tree " + p.Git("rev-parse", "copy^{tree}") + "\nparent " + string(p.Head(gittest.Trunk)) + "\nauthor " + rest
	return strings.TrimSpace(p.Pipe(text, "hash-object", "-t", "commit", "-w", "--stdin"))
}

// revertInQueue submits a revert of a commit, and returns one on trunk that writes the files.
func (p *puppet) revertInQueue(commit string, files gittest.Files) string {
	p.submit(Submission{Reverts: []entity.SHA{entity.SHA(commit)}})
	return string(p.Commit("revert", gittest.Commit{Base: gittest.Trunk, Files: files, Message: "Revert " + commit}).Head)
}

func (p *puppet) seenToEnd() { require.NoError(p.t, p.witness.Ended(p.request().Id)) }

func TestALandedRequestWasInEffectAsItLanded(t *testing.T) {
	const notInEffect = "True: main/10 .* not in effect"
	tellEach(t, []story{
		{"reverted after it landed", "", func(p *puppet) { p.landed(); p.revertOutside() }},
		{"submitted again while in effect, and reverted later", "", func(p *puppet) {
			c := p.landed()
			p.resubmit()
			p.say(entity.Landed, "", c)
			p.revertOutside()
		}},
		{"submitted again after a revert", notInEffect, func(p *puppet) {
			c := p.landed()
			p.revertOutside()
			p.resubmit()
			p.say(entity.Landed, "", c)
		}},
		{"submitted again after a revert, and restored too late", notInEffect, func(p *puppet) {
			c := p.landed()
			p.revertOutside()
			p.resubmit()
			p.say(entity.Landed, "", c)
			p.seenToEnd()
			p.restoreOutside()
		}},
		{"submitted again after a revert, and restored in time", "", func(p *puppet) {
			c := p.landed()
			p.revertOutside()
			p.resubmit()
			p.restoreOutside()
			p.say(entity.Landed, "", c)
			p.seenToEnd()
		}},
		{"a fix to a change that is in effect", "", func(p *puppet) { p.landed(); p.land(p.resubmitWithFix()) }},
		{"only the fix lands", notInEffect, func(p *puppet) {
			p.landed()
			p.revertOutside()
			p.land(p.resubmitWithFix())
			p.restoreOutside()
		}},
		{"what it only inherits stays reverted", "", func(p *puppet) {
			p.landed()
			p.revertOutside()
			p.land(p.resubmitWithFix())
			s := p.witness.submissions[p.request().Id]
			s.Inherited = 1
			p.witness.Accepted(p.request().Id, s)
		}},
		{"landed before its push", "True: .* was not on trunk then", func(p *puppet) {
			c := p.faithfulCopy()
			p.say(entity.Landed, "", c)
			p.seenToEnd()
			p.build(c, true)
			p.push(c)
		}},
		{"a revert, and a revert of that", "", func(p *puppet) {
			revert := p.revertInQueue(p.landed(), gittest.Files{"a": gittest.Deleted})
			p.land(revert)
			p.land(p.revertInQueue(revert, gittest.Files{"a": "one\ntwo\n"}))
		}},
		{"a revert that does nothing", notInEffect, func(p *puppet) {
			c := p.landed()
			p.revertInQueue(c, nil)
			p.say(entity.Landed, "", c)
		}},
		{"a revert that does more", "Exact: .* belongs to no landed request", func(p *puppet) {
			p.land(p.revertInQueue(p.landed(), gittest.Files{"a": gittest.Deleted, "extra": "x\n"}))
		}},
	})
}

func TestOnlyARevertedChangeIsRejectedForARevert(t *testing.T) {
	const unfair = "Fair: .* no fault of its own"
	tellEach(t, []story{
		{"the revert is named", "", func(p *puppet) {
			p.landed()
			revert := p.revertOutside()
			p.resubmitWithFix()
			p.say(entity.Rejected, "it was reverted by "+revert.Short(), "")
		}},
		{"another commit is named", "Explained: .* does not name the revert", func(p *puppet) {
			c := p.landed()
			p.revertOutside()
			p.resubmit()
			p.say(entity.Rejected, "it was reverted by "+c, "")
		}},
		{"it has been restored", unfair, func(p *puppet) {
			p.landed()
			revert := p.revertOutside()
			p.restoreOutside()
			p.resubmit()
			p.say(entity.Rejected, "it was reverted by "+revert.Short(), "")
		}},
		{"it is reverted only later", unfair, func(p *puppet) {
			p.landed()
			p.resubmit()
			p.reject()
			p.seenToEnd()
			p.revertOutside()
		}},
		{"a revert is rejected", unfair, func(p *puppet) { p.revertInQueue(p.landed(), nil); p.reject() }},
	})
}

// passUnder runs a recorded build of a commit in a real shell.
func (p *puppet) passUnder(settings, commit string) {
	dir := filepath.Join(p.t.TempDir(), "checkout")
	p.Git("worktree", "add", "--quiet", "--detach", dir, commit)
	cmd := exec.Command("sh", "-c", p.witness.Recorded("true"))
	cmd.Dir, cmd.Env = dir, append(gittest.Env(), "SQ_BUILD_ID=1", SettingsVariable+"="+settings)
	require.NoError(p.t, cmd.Run())
}

func TestALandingNeedsAPassUnderTheSettingsInForce(t *testing.T) {
	// Each step is a pass under some settings, a change of the settings, or the push.
	steps := func(steps ...string) func(*puppet) {
		return func(p *puppet) {
			c := p.faithfulCopy()
			for _, step := range steps {
				switch verb, settings, _ := strings.Cut(step, " "); verb {
				case "pass":
					p.passUnder(settings, c)
				case "change":
					require.NoError(p.t, p.witness.Reconfigured(Settings(settings[0]-'0')))
				case "push":
					p.push(c)
					p.say(entity.Landed, "", c)
				}
			}
		}
	}
	const stale = "Green: .* had passed only under settings 0"
	tellEach(t, []story{
		{"an old pass", stale, steps("pass 0", "change 1", "push")},
		{"a new pass by a process with the old settings", stale, steps("change 1", "pass 0", "push")},
		{"built again too late", stale, steps("pass 0", "change 1", "push", "pass 1")},
		{"built again", "", steps("pass 0", "change 1", "pass 1", "push")},
		{"changed after the landing", "", steps("pass 0", "push", "change 1")},
		{"changed and changed back", "", steps("pass 0", "change 1", "change 0", "push")},
	})
}
