package config

import "github.com/submitqueue/submitqueue/submitqueue/freeze"

// A Freeze is one rule of a queue's schedule. See [freeze.NewRule].
type Freeze struct {
	From   string `yaml:"from" is:"required"`
	To     string `yaml:"to" is:"required"`
	Zone   string `yaml:"zone" is:"required"`
	Reason string `yaml:"reason"`
}

func (f *Freeze) rule() (freeze.Rule, error) { return freeze.NewRule(f.From, f.To, f.Zone, f.Reason) }

func (f *Freeze) check() error {
	_, err := f.rule()
	return err
}

func (q *Queue) freezeSchedule() (schedule freeze.Schedule) {
	for _, f := range q.Freezes {
		rule, _ := f.rule() // it was checked when the file was read
		schedule = append(schedule, rule)
	}
	return schedule
}

// hotfixers returns who may order a hotfix on the queue's pull requests.
func (q *Queue) hotfixers() []string {
	_, forges := keysSet(q, "forge")
	for _, block := range forges {
		if forge, ok := block.(interface{ hotfixers() []string }); ok {
			return forge.hotfixers()
		}
	}
	return nil
}

func (p *PullRequests) hotfixers() []string { return p.Hotfixers }
