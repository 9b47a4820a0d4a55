package githubactions

import (
	"context"
	"fmt"
	"maps"
	"slices"

	gh "github.com/google/go-github/v93/github"
	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Probe returns sq doctor's check that the workflow is enabled, declares the queue's inputs
// and may be dispatched.
func (c Config) Probe() probe.Probe {
	return probe.Probe{Name: "github_actions", Needs: []string{github.CredentialsProbe, probe.GitRead}, Run: c.probe}
}

func (c Config) probe(ctx context.Context, trunk probe.Trunk) probe.Finding {
	g, name := c.Client, c.Workflow
	login, err := g.Account.Login(ctx)
	if err != nil {
		return probe.Fail(err.Error(), github.TryAgain)
	}
	path := ".github/workflows/" + name
	workflow, _, err := g.Actions.GetWorkflowByFileName(ctx, g.Owner, g.Repo, name)
	switch {
	case github.IsHidden(err):
		return probe.Fail(fmt.Sprintf("%s sees no workflow %s", login, name), "add "+path+" to the default branch, and grant Actions: write")
	case err != nil:
		return probe.Fail(err.Error(), github.TryAgain)
	case workflow.GetState() != "active":
		return probe.Fail(name+" is "+workflow.GetState(), "enable it on the repository's Actions page")
	}

	var text string
	file, _, _, err := g.Repositories.GetContents(ctx, g.Owner, g.Repo, path, &gh.RepositoryContentGetOptions{Ref: string(trunk.Head)})
	if err == nil && file != nil {
		text, err = file.GetContent()
	}
	if err != nil {
		return probe.Fail(fmt.Sprintf("cannot read %s on %s: %v", path, trunk.Branch, err), "add it to that branch too, and grant Contents: read")
	}
	if flaw := flawInWorkflow(text); flaw != "" {
		return probe.Fail(name+" "+flaw, "give it the workflow_dispatch trigger that docs/github-actions.md shows")
	}

	if allowed, err := g.MayPost(ctx, "actions/workflows/"+name+"/dispatches"); err != nil {
		return probe.Fail(err.Error(), github.TryAgain)
	} else if !allowed {
		return probe.Fail(login+" may not dispatch "+name, "grant Actions: write")
	}
	return probe.OK("%s takes the queue's inputs, and %s may dispatch it", name, login)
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
	declared, given := workflow.On.Dispatch.Inputs, inputs(buildrunner.Spec{})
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
