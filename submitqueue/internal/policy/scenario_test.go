package policy_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// TestScenarios plays the stories in testdata. Run it with -rewrite to see what a
// change to the policy does to them. The commands are:
//
//	queue [workers=N] [retries=N|auto] [max-batch=N] [fifo] [trust-trunk]
//	max-batch N
//	add NAME... [targets=(T,U)] [score=P] [estimate=D] [priority=N] [on=NAME] [hotfix]
//	pass|reuse|abort|cut|crash BUILD...
//	fail BUILD... [steady=TEST]
//	overrun BUILD...
//	conflict BUILD at=NAME
//	cancel|explain|hotfix NAME...
//	wait DURATION
//	push [targets=(T,U)] [link=(ON,BY)]
//	recheck|pause|resume|freeze|unfreeze
//
// Pushes succeed at once, and the state goes through JSON after every pass.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var s story
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.out = nil
			s.do(t, d)
			if len(s.out) == 0 {
				return "ok\n"
			}
			return strings.Join(s.out, "\n") + "\n"
		})
	})
}

type story struct {
	state planner.State
	in    planner.Input
	names []string // by id, from 1
	out   []string
}

func (s *story) do(t *testing.T, d *datadriven.TestData) {
	var words []string
	for _, arg := range d.CmdArgs {
		if len(arg.Vals) == 0 {
			words = append(words, arg.Key)
		}
	}
	switch d.Cmd {
	case "queue":
		*s = story{in: planner.Input{Now: time.Unix(0, 0), Config: planner.Config{
			Workers: 4, Retries: 1, MaxBatch: 16, FIFO: d.HasArg("fifo"), TrustTrunk: d.HasArg("trust-trunk"),
		}}}
		d.MaybeScanArgs(t, "workers", &s.in.Workers)
		if arg, given := d.Arg("retries"); given && arg.Vals[0] == "auto" {
			s.in.Retries = planner.AutoRetries
		} else {
			d.MaybeScanArgs(t, "retries", &s.in.Retries)
		}
		d.MaybeScanArgs(t, "max-batch", &s.in.MaxBatch)
	case "max-batch":
		n, err := strconv.Atoi(words[0])
		require.NoError(t, err)
		s.in.MaxBatch = n
	case "add":
		for _, name := range slices.DeleteFunc(words, func(word string) bool { return word == "hotfix" }) {
			s.add(t, d, name)
		}
	case "pass", "reuse", "fail", "abort", "cut", "crash", "conflict":
		for _, build := range words {
			s.finish(t, d, build)
		}
	case "cancel":
		s.state.Apply(planner.Event{Withdrawn: s.id(words[0])})
	case "overrun":
		for _, build := range words {
			s.overrun(t, d, build)
		}
	case "push":
		push := planner.OutsidePush{Targets: targetsOf(t, d, "targets")}
		if link := targetsOf(t, d, "link"); link != nil {
			push.Link = planner.Link{On: link[:1], By: link[1:]}
		}
		s.state.Apply(planner.Event{Outside: &push})
	case "recheck":
		s.state.Apply(planner.Event{Trunk: planner.Recheck})
	case "pause", "resume":
		s.in.Paused = d.Cmd == "pause"
	case "freeze", "unfreeze":
		s.in.Frozen = d.Cmd == "freeze"
	case "hotfix":
		s.state.Apply(planner.Event{Reprioritized: &planner.Reprioritization{Change: s.id(words[0]), Hotfix: true}})
	case "wait":
		span, err := time.ParseDuration(words[0])
		require.NoError(t, err)
		s.in.Now = s.in.Now.Add(span)
		return
	case "explain":
		for _, name := range words {
			s.explain(name)
		}
		return
	default:
		d.Fatalf(t, "no such command")
	}
	s.plan(t)
}

func (s *story) add(t *testing.T, d *datadriven.TestData, name string) {
	s.names = append(s.names, name)
	c := planner.Change{ID: s.id(name), Hotfix: d.HasArg("hotfix"), Arrived: s.in.Now, Targets: planner.NewTargets(targetsOf(t, d, "targets")...)}
	var below string
	d.MaybeScanArgs(t, "score", &c.Score)
	d.MaybeScanArgs(t, "estimate", &c.Estimate)
	d.MaybeScanArgs(t, "priority", &c.Priority)
	if d.MaybeScanArgs(t, "on", &below) {
		c.StackedOn = []planner.ChangeID{s.id(below)}
	}
	s.state.Apply(planner.Event{Admitted: &planner.Admission{Change: c}})
}

// targetsOf returns the targets in an argument, in the order given.
func targetsOf(t *testing.T, d *datadriven.TestData, key string) (targets planner.Targets) {
	var names []string
	d.MaybeScanArgs(t, key, &names)
	for _, name := range names {
		targets = append(targets, planner.Target(name))
	}
	return targets
}

func (s *story) running(t *testing.T, d *datadriven.TestData, build string) *planner.Build {
	i := slices.IndexFunc(s.state.Builds, func(b planner.Build) bool { return fmt.Sprint("b", b.ID) == build && b.Outcome == planner.Running })
	require.GreaterOrEqual(t, i, 0, "%s: %s is not running", d.Pos, build)
	return &s.state.Builds[i]
}

func (s *story) overrun(t *testing.T, d *datadriven.TestData, build string) {
	b := s.running(t, d, build)
	s.say("%s overruns after %s", build, s.state.OverrunAfter(b))
	s.state.Apply(planner.Event{Overran: b.ID})
}

func (s *story) finish(t *testing.T, d *datadriven.TestData, build string) {
	var at string
	d.MaybeScanArgs(t, "at", &at)
	outcomes := map[string]planner.Outcome{
		"pass": planner.Passed, "fail": planner.Failed, "abort": planner.Aborted, "cut": planner.CutShort, "conflict": planner.Unbuildable,
		"reuse": planner.Passed, "crash": planner.Crashed,
	}
	result := planner.Result{Build: s.running(t, d, build).ID, Outcome: outcomes[d.Cmd], At: s.id(at), Reused: d.Cmd == "reuse"}
	if steady := ""; d.MaybeScanArgs(t, "steady", &steady) {
		result.SteadyTests = []planner.TestName{planner.TestName(steady)}
	}
	s.state.Apply(planner.Event{Finished: &result})
}

func (s *story) plan(t *testing.T) {
	d, err := s.state.Plan(policy.Policy{}, s.in)
	require.NoError(t, err)
	saved, err := json.Marshal(&s.state)
	require.NoError(t, err)
	s.state = planner.State{}
	require.NoError(t, json.Unmarshal(saved, &s.state))

	for _, id := range d.Flakes {
		s.say("b%d was a flake", id)
	}
	for _, e := range d.Ended {
		if e.StackedOn != 0 {
			s.say("end %s with %s", s.list(e.Change), s.list(e.StackedOn))
		} else {
			s.say("reject %s for b%d", s.list(e.Change), e.Build)
		}
	}
	for _, set := range d.Land {
		s.say("land %s", s.list(set.Changes...))
	}
	for _, id := range d.Stop {
		s.say("stop b%d", id)
	}
	for _, b := range d.Start {
		what := cmp.Or(s.list(b.Scope...), "bare trunk")
		if base := len(b.Applied) - len(b.Scope); base > len(planner.Flatten(d.Land)) {
			what += " on " + s.list(b.Applied[len(planner.Flatten(d.Land)):base]...)
		}
		if b.Trial {
			what += " as a trial"
		}
		s.say("start b%d: %s", b.ID, what)
	}
	if len(d.Land) > 0 {
		s.state.Apply(planner.Event{Trunk: planner.Landed})
		s.plan(t)
	}
}

func (s *story) explain(name string) {
	why, _ := s.state.Explain(s.id(name), s.in)
	text := fmt.Sprintf("%s waits for %s", name, why.Reason)
	if why.Build != 0 {
		text += fmt.Sprintf(" (b%d)", why.Build)
	}
	if why.Suspect {
		text += " as a suspect"
	}
	if c := s.state.Change(s.id(name)); c != nil && c.Setbacks > 0 {
		text += fmt.Sprintf(" after %d setbacks", c.Setbacks)
	}
	if len(why.Behind) > 0 {
		text += " behind " + s.list(why.Behind...)
	}
	if !why.ETA.IsZero() {
		text += fmt.Sprintf(", to land in %s", why.ETA.Sub(s.in.Now))
	}
	s.say("%s", text)
}

func (s *story) say(format string, args ...any) { s.out = append(s.out, fmt.Sprintf(format, args...)) }

func (s *story) id(name string) planner.ChangeID {
	return planner.ChangeID(slices.Index(s.names, name) + 1)
}

func (s *story) list(ids ...planner.ChangeID) string {
	var names []string
	for _, id := range ids {
		names = append(names, s.names[id-1])
	}
	return strings.Join(names, "+")
}
