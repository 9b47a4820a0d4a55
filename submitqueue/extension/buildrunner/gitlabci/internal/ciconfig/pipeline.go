package ciconfig

import "strings"

// A source is what started a pipeline.
type source string

const (
	api          source = "api"
	push         source = "push"
	mergeRequest source = "merge_request_event"
)

// someBranch stands for the branch of any merge request.
const someBranch = "some-branch"

// A pipeline is what rules are evaluated for.
type pipeline struct {
	source source
	branch string
	child  bool
	// variables are those that the workflow sets.
	variables map[string]variable
	answers   *answers
}

func forQueue(branch string) pipeline { return pipeline{source: api, branch: branch} }

// A value is that of an operand. The zero value is not known.
type value struct {
	text string
	// null is set for a variable that is known not to be defined.
	known, null bool
}

var null = value{known: true, null: true}

func known(text string) value { return value{text: text, known: true} }

// lookUp returns the value of a variable.
func (p pipeline) lookUp(name string) value {
	if v, set := p.variables[name]; set && v == "" {
		return null
	} else if set {
		return known(string(v))
	}
	switch name {
	case "CI_PIPELINE_SOURCE":
		if p.child {
			return known("parent_pipeline")
		}
		return known(string(p.source))
	case "CI_COMMIT_BRANCH":
		if p.source == mergeRequest {
			return null
		}
		return known(p.branch)
	case "CI_COMMIT_REF_NAME":
		return known(p.branch)
	case "CI_COMMIT_REF_SLUG":
		return known(strings.ReplaceAll(p.branch, "/", "-"))
	case "CI_COMMIT_REF_PROTECTED":
		return known("false")
	case "CI_COMMIT_TAG":
		return null
	case "CI_DEFAULT_BRANCH":
		return known("main") // It matters only that this is another branch.
	case "CI_OPEN_MERGE_REQUESTS":
		if p.source == api {
			return null
		}
	case "CI_MERGE_REQUEST_ID", "CI_MERGE_REQUEST_IID":
		if p.source == mergeRequest {
			return known("1")
		}
	}
	if strings.HasPrefix(name, "CI_MERGE_REQUEST_") && p.source != mergeRequest {
		return null
	}
	return value{}
}

// answers holds one answer to each question that cannot be decided here.
type answers struct {
	given map[string]bool
	// choices has the answers in the order in which their questions first come up.
	choices []bool
}

func (a *answers) to(question string) bool {
	if _, asked := a.given[question]; !asked {
		if len(a.given) == len(a.choices) {
			a.choices = append(a.choices, false)
		}
		a.given[question] = a.choices[len(a.given)]
	}
	return a.given[question]
}

// mostTries bounds the sets of answers that are tried for one job.
const mostTries = 4096

// forSomeAnswers reports whether any set of answers makes holds true. It says yes if there are
// too many to try.
func forSomeAnswers(holds func(*answers) bool) bool {
	var choices []bool
	for range mostTries {
		a := &answers{given: map[string]bool{}, choices: choices}
		if holds(a) {
			return true
		}
		// The next set changes the last "no" to "yes", and forgets the answers after it.
		for choices = a.choices; len(choices) > 0 && choices[len(choices)-1]; {
			choices = choices[:len(choices)-1]
		}
		if len(choices) == 0 {
			return false
		}
		choices[len(choices)-1] = true
	}
	return true
}
