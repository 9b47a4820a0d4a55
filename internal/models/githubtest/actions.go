package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Run is a workflow run as a test sees it.
type Run struct {
	ID     int64
	Branch string
	// Commit is what it checks out.
	Commit entity.SHA
	State  string
	Inputs map[string]string
}

type run struct {
	Run
	workflow, event string
	head            entity.SHA
	checks          []*gh.CheckRun
	jobs            []*gh.WorkflowJob
	artifacts       []*gh.Artifact
	started         time.Time
	// unlisted is how many more listings leave it out.
	unlisted int
}

// AddWorkflow adds one that can be dispatched. It takes the input "name" as the
// title of its run, and checks out the input "commit".
func (c *CI) AddWorkflow(file string) { c.edit(func() { c.workflows = append(c.workflows, file) }) }

// WithholdRuns has a dispatch answer without the run's id, as older servers do,
// and has so many listings leave the run out.
func (c *CI) WithholdRuns(listings int) { c.edit(func() { c.lag = listings }) }

// RefuseRunDetails has a dispatch refuse to be asked for the run's id, as Enterprise Server 3.19 does.
func (c *CI) RefuseRunDetails() { c.edit(func() { c.refusesDetails = true }) }

// Push starts the run that a push does, with a check for each of its jobs.
func (c *CI) Push(branch string, commit entity.SHA, jobs ...string) (id int64) {
	c.edit(func() { id = c.push(branch, commit, jobs).ID })
	return id
}

func (c *CI) push(branch string, commit entity.SHA, jobs []string) *run {
	r := c.start(&run{Run: Run{Branch: branch, Commit: commit}, event: "push", head: commit})
	for _, job := range jobs {
		r.checks = append(r.checks, c.addCheck(commit, r.ID, job, r.State))
	}
	return r
}

func (c *CI) start(r *run) *run {
	r.ID, r.State, r.started = c.repo.server.nextID(), "queued", time.Now()
	c.runs = append(c.runs, r)
	if job := c.job; job != nil {
		c.jobs.Go(func() { c.SetRun(r.ID, job(r.Commit)) })
	}
	return r
}

// Runs returns every workflow run, oldest first.
func (c *CI) Runs() (runs []Run) {
	c.repo.server.mu.Lock()
	defer c.repo.server.mu.Unlock()
	for _, r := range c.runs {
		runs = append(runs, r.Run)
	}
	return runs
}

// SetRun moves a run and its checks on, unless it has been cancelled.
func (c *CI) SetRun(id int64, state string) { c.edit(func() { c.run(id).set(state) }) }

func (r *run) set(state string) {
	if r.State == "cancelled" {
		return
	}
	r.State = state
	for _, check := range r.checks {
		check.Status, check.Conclusion = splitState(state)
	}
}

func (c *CI) run(id int64) *run {
	if i := slices.IndexFunc(c.runs, func(r *run) bool { return r.ID == id }); i >= 0 {
		return c.runs[i]
	}
	return nil
}

func (c *CI) runToAPI(r *run) *gh.WorkflowRun {
	out := &gh.WorkflowRun{
		ID: &r.ID, HeadBranch: &r.Branch, HeadSHA: new(string(r.head)), Event: &r.event, DisplayTitle: new(r.Inputs["name"]),
		HTMLURL: new(fmt.Sprintf("%s/%s/actions/runs/%d", c.repo.server.URL, c.repo.FullName(), r.ID)),
	}
	out.Status, out.Conclusion = splitState(r.State)
	out.RunStartedAt = &gh.Timestamp{Time: r.started}
	return out
}

func (s *Server) routeActions() {
	const actions = "/repos/{owner}/{repo}/actions"
	s.routeArtifacts(actions)
	workflow := func(handler func(*CI, *request) reply) func(*request) reply {
		return func(r *request) reply {
			if !slices.Contains(r.repo.CI.workflows, r.PathValue("file")) {
				return notFound()
			}
			return handler(&r.repo.CI, r)
		}
	}
	s.handle("GET "+actions+"/workflows/{file}", workflow(func(*CI, *request) reply { return ok(gh.Workflow{State: new("active")}) }))
	s.handle("POST "+actions+"/workflows/{file}/dispatches", workflow((*CI).dispatch))
	s.handle("GET "+actions+"/workflows/{file}/runs", workflow((*CI).listRuns))
	s.handle("GET "+actions+"/runs", func(r *request) reply { return r.repo.CI.listRuns(r) })
	s.handle("GET "+actions+"/runs/{id}", func(r *request) reply {
		if found := r.repo.CI.run(r.number("id")); found != nil {
			return ok(r.repo.CI.runToAPI(found))
		}
		return notFound()
	})
	s.handle("POST "+actions+"/runs/{id}/cancel", func(r *request) reply {
		found := r.repo.CI.run(r.number("id"))
		if found == nil {
			return notFound()
		}
		if _, conclusion := splitState(found.State); conclusion != nil {
			return refuse(http.StatusConflict, "Cannot cancel a workflow run that is completed.")
		}
		found.set("cancelled")
		return reply{http.StatusAccepted, struct{}{}}
	})
}

func (c *CI) dispatch(r *request) reply {
	var order struct {
		Ref     string
		Inputs  map[string]string
		Details *bool `json:"return_run_details"`
	}
	if !r.decode(&order) || order.Ref == "" || len(r.body) > 65535 {
		return invalid()
	}
	if order.Details != nil && c.refusesDetails {
		return refuse(http.StatusUnprocessableEntity, "Invalid request.\n\n\"return_run_details\" is not a permitted key.")
	}
	head := entity.SHA(strings.TrimSpace(c.repo.Git("for-each-ref", "--format=%(objectname)", "refs/heads/"+order.Ref)))
	if head == "" {
		return refuse(http.StatusUnprocessableEntity, "No ref found for: "+order.Ref)
	}
	started := c.start(&run{
		Run:      Run{Branch: order.Ref, Commit: entity.SHA(order.Inputs["commit"]), Inputs: order.Inputs},
		workflow: r.PathValue("file"), event: "workflow_dispatch", head: head, unlisted: c.lag,
	})
	if order.Details == nil || !*order.Details || c.lag > 0 {
		return reply{status: http.StatusNoContent}
	}
	return ok(gh.WorkflowDispatchRunDetails{WorkflowRunID: &started.ID, HTMLURL: c.runToAPI(started).HTMLURL})
}

func (c *CI) listRuns(r *request) reply {
	allows := func(wanted, value string) bool { return wanted == "" || wanted == value }
	query := r.URL.Query()
	var found []*gh.WorkflowRun
	for _, run := range slices.Backward(c.runs) {
		if run.unlisted > 0 {
			run.unlisted--
		} else if allows(r.PathValue("file"), run.workflow) && allows(query.Get("event"), run.event) &&
			allows(query.Get("branch"), run.Branch) && allows(query.Get("head_sha"), string(run.head)) {
			found = append(found, c.runToAPI(run))
		}
	}
	return ok(gh.WorkflowRuns{TotalCount: new(len(found)), WorkflowRuns: page(r, found)})
}
