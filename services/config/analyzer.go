package config

import (
	"errors"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/paths"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/tango"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/constant"
)

// Analyzer says how to find the targets that a change affects. At most one
// field is set, and none means All.
type Analyzer struct {
	All         *struct{}             `yaml:"all"`
	Go          *struct{}             `yaml:"go"`
	FileOverlap *struct{}             `yaml:"fileoverlap"`
	Noop        *struct{}             `yaml:"noop"`
	Paths       map[string]PathTarget `yaml:"paths"`
	Command     *string               `yaml:"command" is:"command"`
	Tango       *Tango                `yaml:"tango"`
}

// A PathTarget is a [paths.Target].
type PathTarget struct {
	Files []string `yaml:"files"`
	Deps  []string `yaml:"deps"`
}

// Tango is a [tango.Config], less the timeout.
type Tango struct {
	Address string `yaml:"address" is:"required"`
	Remote  string `yaml:"remote" is:"required"`
	Service string `yaml:"service"`
}

// Config returns the analyzer's config.
func (t *Tango) Config(timeout time.Duration) tango.Config {
	return tango.Config{Address: t.Address, Remote: t.Remote, Service: t.Service, Timeout: timeout}
}

func (t *Tango) check() error { return tango.New(t.Config(0)).Check() }

// PathTargets returns Paths as [paths.New] takes them.
func (a *Analyzer) PathTargets() map[string]paths.Target {
	targets := map[string]paths.Target{}
	for name, target := range a.Paths {
		targets[name] = paths.Target(target)
	}
	return targets
}

func (a *Analyzer) check() error {
	if a.Command != nil && strings.TrimSpace(*a.Command) == "" {
		return blame("command", errors.New("command is empty"))
	}
	if a.Paths == nil {
		return nil
	}
	_, err := paths.New(a.PathTargets())
	return blame("paths", err)
}

// Scorer says how to guess whether a change will pass. At most one field is set,
// and none means Learned.
type Scorer struct {
	Learned   *struct{} `yaml:"learned"`
	Heuristic *struct{} `yaml:"heuristic"`
	Constant  *float64  `yaml:"constant"`
}

func (s *Scorer) check() error {
	if s.Constant == nil {
		return nil
	}
	return blame("constant", constant.New(*s.Constant).Check())
}
