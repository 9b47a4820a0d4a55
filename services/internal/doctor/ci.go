package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"
	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
)

// checks goes by trunk's checks, which is all that there is to see without
// starting a build.
func (g *forge) checks(ctx context.Context, required []string) Finding {
	seen, err := githubchecks.Names(ctx, g.Client, g.trunk)
	if isHidden(err) {
		return fail(err.Error(), "grant Checks: read and Commit statuses: read")
	} else if err != nil {
		return fail(err.Error(), tryAgain)
	}
	absent := slices.DeleteFunc(slices.Clone(required), func(name string) bool {
		return slices.ContainsFunc(seen, func(s string) bool { return strings.EqualFold(s, name) })
	})
	if len(absent) > 0 {
		return warn(fmt.Sprintf("the head of %s lacks the checks %q; it has %q", g.branch, absent, seen),
			"check the names under required, and that the CI runs on every push to a branch under sq/")
	}
	return ok("every required check has reported on the head of %s", g.branch)
}

func (g *forge) workflow(ctx context.Context, name string) Finding {
	path := ".github/workflows/" + name
	workflow, _, err := g.Actions.GetWorkflowByFileName(ctx, g.Owner, g.Repo, name)
	switch {
	case isHidden(err):
		return fail(fmt.Sprintf("%s sees no workflow %s", g.login, name), "add "+path+" to the default branch, and grant Actions: write")
	case err != nil:
		return fail(err.Error(), tryAgain)
	case workflow.GetState() != "active":
		return fail(name+" is "+workflow.GetState(), "enable it on the repository's Actions page")
	}

	var text string
	file, _, _, err := g.Repositories.GetContents(ctx, g.Owner, g.Repo, path, &gh.RepositoryContentGetOptions{Ref: string(g.trunk)})
	if err == nil && file != nil {
		text, err = file.GetContent()
	}
	if err != nil {
		return fail(fmt.Sprintf("cannot read %s on %s: %v", path, g.branch, err), "add it to that branch too, and grant Contents: read")
	}
	if flaw := flawInWorkflow(text); flaw != "" {
		return fail(name+" "+flaw, "give it the workflow_dispatch trigger that docs/github-actions.md shows")
	}

	if allowed, err := g.mayPost(ctx, "actions/workflows/"+name+"/dispatches"); err != nil {
		return fail(err.Error(), tryAgain)
	} else if !allowed {
		return fail(g.login+" may not dispatch "+name, "grant Actions: write")
	}
	return ok("%s takes the queue's inputs, and %s may dispatch it", name, g.login)
}

// flawInWorkflow says why GitHub would refuse the queue's dispatch, if it would.
func flawInWorkflow(text string) string {
	var workflow struct {
		On struct {
			Dispatch struct {
				Inputs map[string]struct {
					Required bool
					Default  any
				}
			} `yaml:"workflow_dispatch"`
		}
	}
	if err := yaml.Unmarshal([]byte(text), &workflow); err != nil {
		return "has no workflow_dispatch trigger with inputs, or is not valid YAML"
	}
	declared, given := workflow.On.Dispatch.Inputs, githubactions.Inputs(buildrunner.Spec{})
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, there := declared[name]; !there {
			return fmt.Sprintf("does not declare the input %q", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if input := declared[name]; input.Required && input.Default == nil && given[name] == nil {
			return fmt.Sprintf("requires the input %q, which the queue does not give", name)
		}
	}
	return ""
}
