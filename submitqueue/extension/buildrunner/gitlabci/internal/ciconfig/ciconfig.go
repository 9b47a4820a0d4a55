// Package ciconfig finds the parts of a .gitlab-ci.yml that test a merge request, and that a
// pipeline on one of the queue's branches would leave out.
//
// GitLab makes a merge request's pipeline only for a merge request, and simulates only that of
// a push. So this package evaluates the rules itself. It cannot know all that a rule asks, such
// as whether a file exists or what a project's variable holds. It tries both answers to each
// such question, and reports a job that some set of answers runs for a merge request but not for
// the queue. A job that depends on those answers alone is the same for both, and is not reported.
//
// Some configuration cannot be read before the pipeline runs, such as that which a job generates.
// It is reported too, until a rule that names the queue's branches shows that somebody has
// thought of them.
package ciconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Config is a pipeline's configuration, after GitLab has resolved its includes and extends.
type Config struct {
	workflow rules
	// defaults has the top-level value of each variable that a rule of the workflow sets.
	defaults map[string]variable
	jobs     map[string]job
}

// keywords are the top-level keys that are not jobs.
var keywords = []string{"after_script", "before_script", "cache", "default", "image", "include", "services", "spec", "stages", "variables", "workflow"}

// Parse reads the merged YAML that GitLab's lint API returns.
func Parse(merged string) (Config, error) {
	var top struct {
		Workflow  struct{ Rules rules }
		Variables map[string]variable
		Rest      map[string]yaml.Node `yaml:",inline"`
	}
	if err := yaml.Unmarshal([]byte(merged), &top); err != nil {
		return Config{}, err
	}
	c := Config{workflow: top.Workflow.Rules, defaults: map[string]variable{}, jobs: map[string]job{}}
	for _, r := range c.workflow {
		for name := range r.Variables {
			c.defaults[name] = top.Variables[name]
		}
	}
	for name, node := range top.Rest {
		if strings.HasPrefix(name, ".") || slices.Contains(keywords, name) {
			continue
		}
		var j job
		if err := node.Decode(&j); err != nil {
			return Config{}, fmt.Errorf("job %.100q: %w", name, err)
		}
		c.jobs[name] = j
	}
	return c, nil
}

// LeftOut names the jobs that must pass for a merge request, and that need not pass on a branch
// of the queue's. It names the workflow too, if that makes no pipeline there. Set child if c is
// the configuration of a child pipeline.
func (c Config) LeftOut(branch string, child bool) (names []string) {
	if c.workflow != nil && c.leavesOut(c.workflow, branch, child) {
		names = append(names, "the workflow")
	}
	for _, name := range slices.Sorted(maps.Keys(c.jobs)) {
		if c.leavesOut(c.jobs[name].rules(), branch, child) {
			names = append(names, fmt.Sprintf("the job %.100q", name))
		}
	}
	return names
}

// A Downstream is a pipeline that a job starts.
type Downstream struct {
	Job string
	// Config only includes the files of a child pipeline. It is empty if there are none to read, or
	// if the child need not pass on a branch of the queue's.
	Config string
	// Hidden is set if a job generates some of the configuration, or if it is another project's.
	Hidden bool
	// MustBeRead is set if merge requests must pass it, and the job has no rule for the queue's branches.
	MustBeRead bool
}

// Downstreams returns the pipelines that the jobs start. Set child as for [Config.LeftOut].
func (c Config) Downstreams(branch string, child bool) (all []Downstream) {
	for _, name := range slices.Sorted(maps.Keys(c.jobs)) {
		j := c.jobs[name]
		if j.Trigger == nil {
			continue
		}
		files := j.Trigger.files()
		d := Downstream{
			Job: name, Hidden: len(files) == 0 || len(files) < len(j.Trigger.Include),
			MustBeRead: j.Trigger.Strategy != "" && c.ignoresQueue(j.rules(), branch, child),
		}
		mayRun := func(a *answers) bool { return j.rules().requires(c.start(forQueue(branch), child, a)) }
		if len(files) > 0 && forSomeAnswers(mayRun) {
			config, _ := json.Marshal(map[string][]json.RawMessage{"include": files}) // JSON is YAML too.
			d.Config = string(config)
		}
		all = append(all, d)
	}
	return all
}

// Includes checks the includes of one file, as it is written. The merged YAML has no trace of
// their rules. leftOut names the files that are included for a merge request and not on a branch of
// the queue's. unread names those that come from a URL, and that no rule includes for the queue.
func Includes(file []byte, branch string) (leftOut, unread []string, _ error) {
	// The first document may be a header. A node is read because GitLab allows a key to be repeated.
	for documents := yaml.NewDecoder(bytes.NewReader(file)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return leftOut, unread, nil
		} else if err != nil {
			return nil, nil, err
		}
		for pair := range slices.Chunk(document.Content[0].Content, 2) {
			var includes list[include]
			if len(pair) == 2 && pair[0].Value == "include" {
				if err := pair[1].Decode(&includes); err != nil {
					return nil, nil, err
				}
			}
			for _, i := range includes {
				name := fmt.Sprintf("the include of %.100q", i.name())
				if (Config{}).leavesOut(i.rules(), branch, false) {
					leftOut = append(leftOut, name)
				}
				if i.Remote != "" && (Config{}).ignoresQueue(i.rules(), branch, false) {
					unread = append(unread, name)
				}
			}
		}
	}
}

// leavesOut reports whether rules can require something of a merge request and not of the queue,
// other than on purpose.
func (c Config) leavesOut(r rules, branch string, child bool) bool {
	return forSomeAnswers(func(a *answers) bool {
		return !r.requires(c.start(forQueue(branch), child, a)) && !c.namesQueue(r, branch, child, a) && c.bindsMergeRequests(r, child, a)
	})
}

// ignoresQueue reports whether rules can require something of a merge request, while none of them
// is about the queue's branches.
func (c Config) ignoresQueue(r rules, branch string, child bool) bool {
	return forSomeAnswers(func(a *answers) bool { return !c.namesQueue(r, branch, child, a) && c.bindsMergeRequests(r, child, a) })
}

// namesQueue reports whether the rule that decides for the queue goes by the name of its branch.
func (c Config) namesQueue(r rules, branch string, child bool, a *answers) bool {
	decides := r.first(c.start(forQueue(branch), child, a))
	return decides >= 0 && decides != r.first(c.start(forQueue(someBranch), child, a))
}

func (c Config) bindsMergeRequests(r rules, child bool, a *answers) bool {
	return slices.ContainsFunc([]source{mergeRequest, push}, func(s source) bool {
		p := c.start(pipeline{source: s, branch: someBranch}, child, a)
		return (c.workflow == nil || c.workflow.requires(p)) && r.requires(p)
	})
}

// start returns a pipeline with the variables that the workflow gives it.
func (c Config) start(p pipeline, child bool, a *answers) pipeline {
	p.child, p.answers, p.variables = child, a, map[string]variable{}
	maps.Copy(p.variables, c.defaults)
	if i := c.workflow.first(p); i >= 0 {
		maps.Copy(p.variables, c.workflow[i].Variables)
	}
	return p
}
