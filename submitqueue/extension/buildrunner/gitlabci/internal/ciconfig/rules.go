package ciconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A rule is one of a job, of the workflow or of an include.
type rule struct {
	If              condition
	Changes, Exists *files
	When            string
	AllowFailure    *allowFailure `yaml:"allow_failure"`
	Variables       map[string]variable
}

func (r rule) matches(p pipeline) bool {
	return (r.If == nil || r.If(p)) && (r.Changes == nil || r.Changes.changed(p)) &&
		(r.Exists == nil || p.answers.to(fmt.Sprint("exists", r.Exists.Paths)))
}

// changed is always true for the queue's pipeline, unless the rule names a commit to compare with.
func (f *files) changed(p pipeline) bool {
	return p.source == api && f.CompareTo == "" || p.answers.to(fmt.Sprint("changes", f.Paths))
}

// first returns the index of the rule that decides, or -1.
func (r rules) first(p pipeline) int {
	return slices.IndexFunc(r, func(r rule) bool { return r.matches(p) })
}

// requires reports whether the rules have their job run by itself, and fail the pipeline if it fails.
func (r rules) requires(p pipeline) bool {
	i := r.first(p)
	return i >= 0 && !slices.Contains([]string{"never", "manual", "on_failure"}, r[i].When) && (r[i].AllowFailure == nil || !bool(*r[i].AllowFailure))
}

type job struct {
	Rules        rules
	Only, Except *filter
	When         string
	AllowFailure *allowFailure `yaml:"allow_failure"`
	Trigger      *trigger
}

// rules returns the job's rules with its defaults filled in. The older keywords "only" and
// "except" become two rules.
func (j job) rules() rules {
	all := slices.Clone(j.Rules)
	if all == nil {
		if j.Except != nil {
			all = append(all, rule{When: "never", If: func(p pipeline) bool { return slices.Contains(j.Except.results(p), true) }})
		}
		all = append(all, rule{If: func(p pipeline) bool { return j.Only == nil || !slices.Contains(j.Only.results(p), false) }})
	}
	for i, r := range all {
		all[i].When, all[i].AllowFailure = cmp.Or(r.When, j.When), cmp.Or(r.AllowFailure, j.AllowFailure)
	}
	return all
}

// A filter is a job's "only" or "except".
type filter struct {
	Refs      []string
	Variables []condition
	Changes   *files
}

// results says whether each key that the filter has matches.
func (f *filter) results(p pipeline) (results []bool) {
	if f.Refs != nil {
		results = append(results, slices.ContainsFunc(f.Refs, p.matchesRef))
	}
	if f.Variables != nil {
		results = append(results, slices.ContainsFunc(f.Variables, func(c condition) bool { return c(p) }))
	}
	if f.Changes != nil {
		results = append(results, f.Changes.changed(p))
	}
	return results
}

func (p pipeline) matchesRef(ref string) bool {
	switch ref, _, _ = strings.Cut(ref, "@"); ref {
	case "merge_requests":
		return p.source == mergeRequest
	case "pushes":
		return p.source == push && !p.child
	case "api":
		return p.source == api && !p.child
	}
	re := compile(ref)
	return p.source != mergeRequest && (ref == "branches" || re != nil && re.MatchString(p.branch))
}
