package githubtest

import (
	"fmt"
	"net/http"
	"time"

	gh "github.com/google/go-github/v93/github"
)

// storageHost is where a download is redirected to. Like real storage, it refuses a call that
// has the API's token. It can be reached only through [Server.RoundTrip].
const storageHost = "storage.github.test"

// AddArtifact gives a run an artifact, which is a zip archive.
func (c *CI) AddArtifact(run int64, name string, archive []byte) {
	c.edit(func() {
		s, r := c.repo.server, c.run(run)
		id := s.nextID()
		r.artifacts = append(r.artifacts, &gh.Artifact{ID: &id, Name: &name, SizeInBytes: new(int64(len(archive))), CreatedAt: &gh.Timestamp{Time: time.Now()}})
		s.mux.HandleFunc(fmt.Sprintf("GET %s/%d", storageHost, id), func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				http.Error(w, "Access denied", http.StatusForbidden)
				return
			}
			_, _ = w.Write(archive) // The caller may have gone.
		})
	})
}

// StartAttempt has a run start again. It keeps its artifacts.
func (c *CI) StartAttempt(run int64) { c.edit(func() { c.run(run).started = time.Now() }) }

// AddJob adds a job of one step to those that a run lists.
func (c *CI) AddJob(run int64, name, step, conclusion string) {
	c.edit(func() {
		r := c.run(run)
		r.jobs = append(r.jobs, &gh.WorkflowJob{Name: &name, Conclusion: &conclusion, Steps: []*gh.TaskStep{{Name: &step, Conclusion: &conclusion}}})
	})
}

func (s *Server) routeArtifacts(actions string) {
	ofRun := func(list func(*request, *run) any) func(*request) reply {
		return func(r *request) reply {
			if found := r.repo.CI.run(r.number("id")); found != nil {
				return ok(list(r, found))
			}
			return notFound()
		}
	}
	s.handle("GET "+actions+"/runs/{id}/jobs", ofRun(func(r *request, found *run) any { return gh.Jobs{Jobs: page(r, found.jobs)} }))
	s.handle("GET "+actions+"/runs/{id}/artifacts", ofRun(func(r *request, found *run) any { return gh.ArtifactList{Artifacts: page(r, found.artifacts)} }))
	s.handle("GET "+actions+"/artifacts/{id}/zip", func(r *request) reply {
		r.header.Set("Location", fmt.Sprintf("http://%s/%d?signature=model", storageHost, r.number("id")))
		return reply{status: http.StatusFound}
	})
}
