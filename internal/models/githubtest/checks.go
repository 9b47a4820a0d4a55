package githubtest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// CI is a repository's checks and workflow runs. Left alone it does nothing: a
// test reports each result, or else hands it a job with [CI.Automate].
//
// A state here is a status, such as "in_progress", or else a conclusion.
type CI struct {
	repo *Repo

	checkRuns map[entity.SHA][]*gh.CheckRun
	statuses  map[entity.SHA][]*gh.RepoStatus
	// suites holds the statuses that do not follow from check runs.
	suites    map[entity.SHA]map[int64]string
	workflows []string
	runs      []*run
	// lag is how many listings leave out a run after a dispatch that gave no id.
	lag            int
	refusesDetails bool

	job    func(entity.SHA) string
	onPush []string
	pushed []entity.SHA
	jobs   sync.WaitGroup
}

func (c *CI) edit(change func()) {
	s := c.repo.server
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.announce()
	change()
}

// Automate has job conclude each workflow run, in a goroutine of its own. If
// checks are named, a push starts a run too, which reports as those checks. A
// push is noticed when its commit's checks are first asked for.
func (c *CI) Automate(job func(commit entity.SHA) (conclusion string), checks ...string) {
	c.repo.server.t.Cleanup(c.jobs.Wait)
	c.edit(func() { c.job, c.onPush = job, checks })
}

// AddCheck adds a check run to one of a commit's suites, and returns its id.
func (c *CI) AddCheck(commit entity.SHA, suite int64, name, state string) (id int64) {
	c.edit(func() { id = c.addCheck(commit, suite, name, state).GetID() })
	return id
}

func (c *CI) addCheck(commit entity.SHA, suite int64, name, state string) *gh.CheckRun {
	id := c.repo.server.nextID()
	check := &gh.CheckRun{
		ID: &id, Name: &name, HeadSHA: new(string(commit)), CheckSuite: &gh.CheckSuite{ID: &suite}, App: &gh.App{ID: new(ciApp)},
		HTMLURL: new(fmt.Sprintf("%s/%s/runs/%d", c.repo.server.URL, c.repo.FullName(), id)),
	}
	check.Status, check.Conclusion = splitState(state)
	if c.checkRuns == nil {
		c.checkRuns = map[entity.SHA][]*gh.CheckRun{}
	}
	c.checkRuns[commit] = slices.Insert(c.checkRuns[commit], 0, check)
	return check
}

// One app makes every check run. Another is installed, and never reports.
const ciApp, idleApp int64 = 1, 2

// SetSuite fixes the status of a suite, which need not have any check run.
func (c *CI) SetSuite(commit entity.SHA, suite int64, status string) {
	c.edit(func() {
		if c.suites == nil {
			c.suites = map[entity.SHA]map[int64]string{}
		}
		if c.suites[commit] == nil {
			c.suites[commit] = map[int64]string{}
		}
		c.suites[commit][suite] = status
	})
}

func (c *CI) suitesOf(commit entity.SHA) []*gh.CheckSuite {
	statuses := map[int64]string{}
	for _, check := range c.checkRuns[commit] {
		if id := check.GetCheckSuite().GetID(); check.GetStatus() != "completed" {
			statuses[id] = "in_progress"
		} else if statuses[id] == "" {
			statuses[id] = "completed"
		}
	}
	maps.Copy(statuses, c.suites[commit])
	suites := []*gh.CheckSuite{{ID: new(int64(1 << 40)), Status: new("queued"), App: &gh.App{ID: new(idleApp)}}}
	for _, id := range slices.Sorted(maps.Keys(statuses)) {
		suites = append(suites, &gh.CheckSuite{ID: &id, Status: new(statuses[id]), App: &gh.App{ID: new(ciApp)}})
	}
	return suites
}

func splitState(state string) (status, conclusion *string) {
	if slices.Contains([]string{"queued", "in_progress", "waiting", "requested", "pending"}, state) {
		return &state, nil
	}
	return new("completed"), &state
}

// SetStatus sets a commit status, as a CI outside GitHub does.
func (c *CI) SetStatus(commit entity.SHA, context, state string) {
	c.edit(func() {
		c.putStatus(commit, &gh.RepoStatus{Context: &context, State: &state, TargetURL: new("https://ci.example/" + commit.Short())})
	})
}

func (c *CI) putStatus(commit entity.SHA, status *gh.RepoStatus) {
	if c.statuses == nil {
		c.statuses = map[entity.SHA][]*gh.RepoStatus{}
	}
	replaced := func(s *gh.RepoStatus) bool { return strings.EqualFold(s.GetContext(), status.GetContext()) }
	c.statuses[commit] = append(slices.DeleteFunc(c.statuses[commit], replaced), status)
}

var skipMarker = regexp.MustCompile(`\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|skip-checks: ?true`)

// noticePush starts the run for a branch's head, unless a commit that trunk lacks
// says not to.
func (c *CI) noticePush(commit entity.SHA) {
	if len(c.onPush) == 0 || slices.Contains(c.pushed, commit) {
		return
	}
	c.pushed = append(c.pushed, commit)
	branch, _, _ := strings.Cut(c.repo.Git("for-each-ref", "--format=%(refname:lstrip=2)", "--points-at", string(commit), "refs/heads/sq/"), "\n")
	if branch != "" && !skipMarker.MatchString(c.repo.Git("log", "--format=%B", "HEAD.."+string(commit))) {
		c.push(branch, commit, c.onPush)
	}
}

func (s *Server) routeChecks() {
	s.handle("GET /repos/{owner}/{repo}/commits/{ref}/check-runs", func(r *request) reply {
		commit := entity.SHA(r.PathValue("ref"))
		r.repo.CI.noticePush(commit)
		checks := r.repo.CI.checkRuns[commit]
		return ok(gh.ListCheckRunsResults{Total: new(len(checks)), CheckRuns: page(r, checks)})
	})
	s.handle("GET /repos/{owner}/{repo}/commits/{ref}/check-suites", func(r *request) reply {
		suites := r.repo.CI.suitesOf(entity.SHA(r.PathValue("ref")))
		return ok(gh.ListCheckSuiteResults{Total: new(len(suites)), CheckSuites: page(r, suites)})
	})
	s.handle("GET /repos/{owner}/{repo}/commits/{ref}/status", func(r *request) reply {
		statuses := r.repo.CI.statuses[entity.SHA(r.PathValue("ref"))]
		return ok(gh.CombinedStatus{TotalCount: new(len(statuses)), Statuses: page(r, statuses)})
	})
}
