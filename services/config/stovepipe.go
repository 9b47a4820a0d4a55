package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// Stovepipe says how a queue's trunk is validated after landing.
type Stovepipe struct {
	Build

	Promote    string `yaml:"promote"`
	AutoRevert bool   `yaml:"auto_revert"`
	// Depth is how many commits of history a first start fetches. Zero is all.
	Depth int `yaml:"depth"`
}

func (s *Stovepipe) setDefaults() {
	d := queueconfig.Default("")
	s.Parallel, s.Timeout, s.Retries, s.Depth = 1, d.Timeout, d.Retries, 128
}

func (s *Stovepipe) check() error {
	if err := cmp.Or(s.checkAs("stovepipe"), blame("promote", checkBranch(&s.Promote))); err != nil {
		return err
	}
	if top, _, _ := strings.Cut(s.Promote, "/"); top == "sq" || top == "sq-trunk" {
		return blame("promote", fmt.Errorf("branches under %s/ belong to the queue; promote another", top))
	}
	return nil
}

func (q *Queue) checkStovepipe() error {
	switch s := q.Stovepipe; {
	case s == nil && !q.Lands():
		return errors.New("an item of queues needs build, or stovepipe, or both")
	case s == nil:
		return nil
	case s.AutoRevert && !q.Lands():
		return blame("stovepipe", errors.New("auto_revert lands through the queue, so the queue needs build"))
	case s.Promote != "" && s.Promote == q.Branch:
		return blame("stovepipe", errors.New("promote names trunk itself; name another branch"))
	}
	return blame("stovepipe", q.Stovepipe.checkIn(q))
}

// promotes reports whether q's stovepipe moves a branch that other lands on or promotes.
func (q *Queue) promotes(other *Queue) bool {
	if q.Stovepipe == nil || q.Stovepipe.Promote == "" || !q.sameRepo(other) {
		return false
	}
	return q.Stovepipe.Promote == other.Branch || other.Stovepipe != nil && q.Stovepipe.Promote == other.Stovepipe.Promote
}

func (q *Queue) stovepipeSettings() *queueconfig.Stovepipe {
	s := q.Stovepipe
	if s == nil {
		return nil
	}
	var targets []planner.Target
	for name := range q.Analyzer.Paths {
		targets = append(targets, planner.Target(name))
	}
	return &queueconfig.Stovepipe{
		Parallel: s.Parallel, Retries: s.Retries, Timeout: s.Timeout, Reports: s.Reports,
		Promote: s.Promote, AutoRevert: s.AutoRevert, Targets: planner.NewTargets(targets...),
	}
}
