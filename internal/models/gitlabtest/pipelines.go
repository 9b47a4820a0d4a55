package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Pipeline has the status that follows from its jobs.
type Pipeline struct {
	ID int64
	// Source is api, push, merge_request_event or external.
	Source, Ref, User string
	Commit            entity.SHA
	// Variables are as the jobs get them.
	Variables map[string]string
	Jobs      []Job
}

// A Job is also what a commit status is.
type Job struct {
	Name, Status string
	AllowFailure bool
	// Bridge is set if it starts another pipeline.
	Bridge bool
	// Tests are those of its JUnit report, and ReportError says why that could not be read.
	Tests       []Test
	ReportError string

	author, link string
}

// A Test has the status success, failed, error or skipped.
type Test struct{ Class, Name, Status, Output string }

// Status is that of the pipeline as a whole.
func (p *Pipeline) Status() string {
	has := func(status string) bool {
		return slices.ContainsFunc(p.Jobs, func(j Job) bool { return j.Status == status && !j.AllowFailure })
	}
	if has("running") || has("pending") && (has("success") || has("failed")) {
		return "running"
	}
	for _, status := range []string{"pending", "manual", "failed", "canceled", "success"} {
		if has(status) {
			return status
		}
	}
	return "skipped"
}

// setJob replaces the job of that name, or adds one.
func (p *Pipeline) setJob(job Job) {
	p.Jobs = append(slices.DeleteFunc(slices.Clone(p.Jobs), func(j Job) bool { return j.Name == job.Name }), job)
}

// Pipelines returns all, oldest first.
func (s *Server) Pipelines() (all []Pipeline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readPushes()
	for _, p := range s.pipelines {
		all = append(all, *p)
	}
	return all
}

// AddPipeline adds one that somebody else started.
func (s *Server) AddPipeline(p Pipeline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addPipeline(p)
}

func (s *Server) addPipeline(p Pipeline) *Pipeline {
	p.ID = s.nextID()
	s.pipelines = append(s.pipelines, &p)
	return &p
}

// SetJobs replaces or adds some jobs of a pipeline. One that the project's config makes has the job "test".
func (s *Server) SetJobs(pipeline int64, jobs ...Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range jobs {
		s.newest(func(p *Pipeline) bool { return p.ID == pipeline }).setJob(job)
	}
}

// Runners has run decide, in a goroutine, how the job of each pipeline ends that the API starts from now on.
func (s *Server) Runners(run func(Pipeline) Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runJob = run
}

func (s *Server) newest(wanted func(*Pipeline) bool) *Pipeline {
	for _, p := range slices.Backward(s.pipelines) {
		if wanted(p) {
			return p
		}
	}
	return nil
}

func (m *MergeRequest) headPipeline() *Pipeline {
	return m.server.newest(func(p *Pipeline) bool {
		return p.Commit == m.head() && (p.Source == "merge_request_event" || p.Ref == m.source && !m.fork)
	})
}

func (m *MergeRequest) pipelineStatus() string {
	if p := m.headPipeline(); p != nil {
		return p.Status()
	}
	return ""
}

// startForPush records even a pipeline that the push asks to skip.
func (s *Server) startForPush(branch string, commit entity.SHA, skip bool) {
	if s.settings.CIConfig == "" {
		return
	}
	if p := s.addPipeline(Pipeline{Source: "push", Ref: branch, User: Bot, Commit: commit}); !skip {
		p.setJob(Job{Name: "test", Status: "pending"})
	}
}

func (s *Server) pipelineToAPI(p *Pipeline) object {
	return object{"id": p.ID, "sha": p.Commit, "ref": p.Ref, "source": p.Source, "status": p.Status(), "web_url": fmt.Sprint(s.Page(), "/-/pipelines/", p.ID)}
}

func (s *Server) routePipelines() {
	onPipeline := func(pattern string, handler func(*Pipeline, *http.Request) reply) {
		method, path, _ := strings.Cut(pattern, " ")
		s.inProject(method+" /pipelines/{id}"+path, func(req *http.Request) reply {
			if p := s.newest(func(p *Pipeline) bool { return p.ID == int64(intValue(req.PathValue("id"))) }); p != nil {
				return handler(p, req)
			}
			return refuse(http.StatusNotFound, "404 Not found")
		})
	}
	s.inProject("POST /pipeline", s.createPipeline)
	s.inProject("GET /pipelines", s.listPipelines)
	s.inProject("POST /statuses/{sha}", s.setStatus)
	s.inProject("GET /repository/commits/{sha}/statuses", s.listStatuses)
	s.routeLint()
	onPipeline("GET ", func(p *Pipeline, _ *http.Request) reply { return ok(s.pipelineToAPI(p)) })
	onPipeline("GET /jobs", func(p *Pipeline, req *http.Request) reply { return p.listJobs(req, false) })
	onPipeline("GET /bridges", func(p *Pipeline, req *http.Request) reply { return p.listJobs(req, true) })
	onPipeline("GET /test_report", (*Pipeline).testReport)
	// The answer is 200 whether or not there was anything to cancel.
	onPipeline("POST /cancel", func(p *Pipeline, _ *http.Request) reply {
		for _, job := range p.Jobs {
			if job.Status == "pending" || job.Status == "running" {
				p.setJob(Job{Name: job.Name, Status: "canceled"})
			}
		}
		return ok(s.pipelineToAPI(p))
	})
}

// pipelinesPerMinute is the limit for one user and commit.
const pipelinesPerMinute = 25

// createPipeline builds the head of a branch, and keeps no pipeline that it refuses.
func (s *Server) createPipeline(req *http.Request) reply {
	var asked struct {
		Ref       string
		Variables []struct{ Key, Value string }
	}
	s.decode(req, &asked)
	c, commit := &s.settings, s.QuickHead(asked.Ref)
	fail := func(why string) reply { return refuse(http.StatusBadRequest, object{"base": []string{why}}) }
	least, allowed := map[string]Role{"developer": Developer, "maintainer": Maintainer, "owner": Owner}[c.VariablesRole]
	switch {
	case c.Members[Bot] < Developer:
		return plainly(http.StatusForbidden)
	case len(asked.Variables) > 0 && (!allowed || c.Members[Bot] < least):
		return fail("Insufficient permissions to set pipeline variables")
	case commit == "":
		return fail("Reference not found")
	case countSince(s.started[commit], time.Now().Truncate(time.Minute)) >= pipelinesPerMinute:
		s.limited++
		return fail("Too many pipelines created in the last minute. Try again later.")
	case flawIn(s.ciConfigAt(commit)) != "":
		return fail(flawIn(s.ciConfigAt(commit)))
	}
	s.started[commit] = append(s.started[commit], time.Now())
	p := s.addPipeline(Pipeline{Source: "api", Ref: asked.Ref, User: Bot, Commit: commit, Variables: map[string]string{}, Jobs: []Job{{Name: "test", Status: "pending"}}})
	for _, v := range asked.Variables {
		p.Variables[v.Key] = os.Expand(v.Value, func(name string) string { return map[string]string{"$": "$", "CI_JOB_TOKEN": "a secret"}[name] })
	}
	if run, started := s.runJob, *p; run != nil {
		go func() {
			job := run(started)
			s.mu.Lock()
			defer s.mu.Unlock()
			if job.Name = "test"; p.Status() != "canceled" {
				p.setJob(job)
			}
		}()
	}
	return created(s.pipelineToAPI(p))
}

func passesFilter(req *http.Request, name, value string) bool {
	return cmp.Or(req.FormValue(name), value) == value
}

func (s *Server) listPipelines(req *http.Request) reply {
	var list []object
	for _, p := range slices.Backward(s.pipelines) {
		if passesFilter(req, "source", p.Source) && passesFilter(req, "username", p.User) && passesFilter(req, "ref", p.Ref) && passesFilter(req, "sha", string(p.Commit)) {
			list = append(list, s.pipelineToAPI(p))
		}
	}
	return ok(list)
}

func (p *Pipeline) listJobs(req *http.Request, bridges bool) reply {
	var list []object
	for _, job := range p.Jobs {
		if job.Bridge == bridges && passesFilter(req, "scope[]", job.Status) {
			list = append(list, object{"name": job.Name, "status": job.Status, "allow_failure": job.AllowFailure})
		}
	}
	return ok(list)
}

// testReport names each suite as its job, without the number of a parallel one.
func (p *Pipeline) testReport(*http.Request) reply {
	suites := []object{}
	for _, job := range p.Jobs {
		cases := []object{}
		for _, t := range job.Tests {
			cases = append(cases, object{"classname": t.Class, "name": t.Name, "status": t.Status, "system_output": orNull(t.Output), "stack_trace": nil})
		}
		if name, _, _ := strings.Cut(job.Name, " "); len(cases) > 0 || job.ReportError != "" {
			suites = append(suites, object{"name": name, "suite_error": orNull(job.ReportError), "test_cases": cases})
		}
	}
	return ok(object{"test_suites": suites})
}

// setStatus adds a job to the commit's newest pipeline, or to its newest for a ref if one is
// named. Failing that it makes a pipeline, and the ref need not exist.
func (s *Server) setStatus(req *http.Request) reply {
	var asked struct {
		State, Ref, Name string
		Link             string `json:"target_url"`
	}
	s.decode(req, &asked)
	commit := entity.SHA(req.PathValue("sha"))
	if !slices.Contains([]string{"pending", "running", "success", "failed", "canceled"}, asked.State) {
		return reply{http.StatusBadRequest, object{"error": "state does not have a valid value"}}
	}
	p := s.newest(func(p *Pipeline) bool { return p.Commit == commit && cmp.Or(asked.Ref, p.Ref) == p.Ref })
	if p == nil {
		if asked.Ref == "" {
			asked.Ref = s.Git("for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", string(commit), "refs/heads")
		}
		if asked.Ref == "" {
			return notFound("References for commit")
		}
		p = s.addPipeline(Pipeline{Source: "external", Ref: asked.Ref, User: Bot, Commit: commit})
	}
	if asked.State == "pending" && slices.ContainsFunc(p.Jobs, func(j Job) bool { return j.Name == asked.Name && j.Status == "pending" }) {
		return refuse(http.StatusBadRequest, `Cannot transition status via :enqueue from :pending (Reason(s): Status cannot transition via "enqueue")`)
	}
	p.setJob(Job{Name: asked.Name, Status: asked.State, author: Bot, link: asked.Link})
	return created(object{"name": asked.Name, "status": asked.State})
}

func (s *Server) listStatuses(req *http.Request) reply {
	var list []object
	for _, p := range s.pipelines {
		for _, job := range p.Jobs {
			if string(p.Commit) == req.PathValue("sha") && passesFilter(req, "ref", p.Ref) && passesFilter(req, "name", job.Name) {
				list = append(list, object{"name": job.Name, "status": job.Status, "target_url": orNull(job.link), "author": userToAPI(cmp.Or(job.author, p.User))})
			}
		}
	}
	return ok(list)
}
