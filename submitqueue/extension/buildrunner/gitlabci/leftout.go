package gitlabci

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/gitlabci/internal/ciconfig"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

const (
	queueRule = `the first rule "if: $CI_COMMIT_BRANCH =~ /^sq(-trunk)?\//"`
	// These say how to mend a configuration that leaves something out, and one that may do so unseen.
	addRule      = `in .gitlab-ci.yml, give each ` + queueRule + `, with "when: never" if the queue need not run it`
	checkAndRule = `see that each runs on the queue's branches what it runs for merge requests, and then give it ` + queueRule
)

// An unreadableError has the reason why GitLab, or the queue, could not read a configuration.
type unreadableError string

func (e unreadableError) Error() string { return string(e) }

// A configCheck looks for what the CI configuration of a commit runs for merge requests, and would
// not run for the queue. Without those jobs, a pipeline could pass a change that they would fail.
type configCheck struct {
	*gitlab.Client
	// commit is the head of the branch ref.
	commit entity.SHA
	ref    string
	// buildBranch is the branch that the queue's pipeline would be for.
	buildBranch string

	// leftOut names what would be left out, and unread the configuration that cannot be checked.
	leftOut, unread []string
}

// flaw says what is wrong and how to mend it. Both are empty if nothing is.
func (c *configCheck) flaw(ctx context.Context) (flaw, advice string, _ error) {
	if err := c.readProject(ctx); err != nil {
		return "", "", err
	}
	var flaws []string
	if len(c.leftOut) > 0 {
		flaws, advice = append(flaws, "the queue's pipeline would leave out what runs for merge requests: "+listed(c.leftOut)), addRule
	}
	if len(c.unread) > 0 {
		flaws, advice = append(flaws, "the queue cannot read the rules inside "+listed(c.unread)), checkAndRule
	}
	return strings.Join(flaws, "; "), advice, nil
}

func listed(names []string) string {
	const most = 5
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > most {
		names = append(names[:most], fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func (c *configCheck) readProject(ctx context.Context) error {
	project, _, err := c.Projects.GetProject(c.Project, nil, gl.WithContext(ctx))
	if err != nil {
		return err
	}
	// Only a dry run finds a configuration that is kept in another project.
	options := &gl.ProjectLintOptions{ContentRef: new(string(c.commit)), DryRun: new(true), DryRunRef: &c.ref}
	lint, _, err := c.Validate.ProjectLint(c.Project, options, gl.WithContext(ctx))
	if err != nil {
		return err
	}
	if err := c.readPipeline(ctx, lint, 0); err != nil {
		return err
	}
	switch path := cmp.Or(project.CIConfigPath, ".gitlab-ci.yml"); {
	case ciconfig.IsURL(path):
		return unreadableError("the queue does not read a CI configuration from a URL; include it from a file in the repository")
	case strings.Contains(path, "@"):
		return nil // It is in another project, and so was among the includes.
	default:
		err := c.readFile(ctx, gitlab.File{Project: c.Project, Commit: c.commit, Path: path})
		if gitlab.Status(err) == http.StatusNotFound {
			return nil // The project builds with Auto DevOps.
		}
		return err
	}
}

// deepestChild is how deep GitLab lets child pipelines nest.
const deepestChild = 2

// readPipeline checks one pipeline, the files that it includes and the pipelines that it starts.
func (c *configCheck) readPipeline(ctx context.Context, lint *gl.ProjectLintResult, depth int) error {
	if lint.MergedYaml == "" {
		return unreadableError(fmt.Sprintf("%.500s", strings.Join(lint.Errors, "; ")))
	}
	config, err := ciconfig.Parse(lint.MergedYaml)
	if err != nil {
		return unreadableError(fmt.Sprintf("the queue cannot read the rules of the CI configuration: %.500s", err))
	}
	c.leftOut = append(c.leftOut, config.LeftOut(c.buildBranch, depth > 0)...)
	for _, include := range lint.Includes {
		if include.Blob == "" {
			continue // It is one of GitLab's own templates, or comes from a URL.
		}
		file, err := c.Account.FileAt(include.Blob)
		if err != nil {
			return unreadableError(fmt.Sprintf("the queue cannot find the include %.200q: %s", include.Location, err))
		}
		if err := c.readFile(ctx, file); err != nil {
			return err
		}
	}
	for _, downstream := range config.Downstreams(c.buildBranch, depth > 0) {
		if downstream.Config != "" && depth < deepestChild {
			found, err := c.readChild(ctx, downstream.Config, depth+1)
			if err != nil {
				return err
			}
			downstream.Hidden = downstream.Hidden || !found
		}
		if downstream.Hidden && downstream.MustBeRead {
			c.unread = append(c.unread, fmt.Sprintf("the pipeline of the job %.100q", downstream.Job))
		}
	}
	return nil
}

// readChild does not find a child whose path has a variable that only the job which starts it knows.
func (c *configCheck) readChild(ctx context.Context, config string, depth int) (found bool, _ error) {
	options := &gl.ProjectNamespaceLintOptions{Content: &config, DryRun: new(true), Ref: &c.ref}
	lint, _, err := c.Validate.ProjectNamespaceLint(c.Project, options, gl.WithContext(ctx))
	if err != nil || lint.MergedYaml == "" && !overLimit.MatchString(strings.Join(lint.Errors, "")) {
		return false, err
	}
	if err := c.readIncludes("a trigger", []byte(config)); err != nil {
		return false, err
	}
	return true, c.readPipeline(ctx, lint, depth)
}

func (c *configCheck) readFile(ctx context.Context, file gitlab.File) error {
	text, _, err := c.RepositoryFiles.GetRawFile(file.Project, file.Path, &gl.GetRawFileOptions{Ref: new(string(file.Commit))}, gl.WithContext(ctx))
	if err != nil {
		return err
	}
	return c.readIncludes(fmt.Sprintf("%.200q", file.Path), text)
}

func (c *configCheck) readIncludes(where string, text []byte) error {
	leftOut, unread, err := ciconfig.Includes(text, c.buildBranch)
	if err != nil {
		return unreadableError(fmt.Sprintf("the queue cannot read the includes of %s: %.300s", where, err))
	}
	c.leftOut, c.unread = append(c.leftOut, leftOut...), append(c.unread, unread...)
	return nil
}
