package buildkitetest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	api "github.com/buildkite/go-buildkite/v4"
)

// storageHost is where a download is redirected to. Like real storage, it refuses a call that
// has the API's token. It can be reached only through [Server.RoundTrip].
const storageHost = "storage.buildkite.test"

type artifact struct {
	api.Artifact
	build int
	data  []byte
}

// AddJob adds a job to a build, with the files that it uploaded.
func (s *Server) AddJob(number int, job api.Job, files map[string][]byte) {
	s.edit(func() {
		b := s.builds[number-1]
		job.ID = fmt.Sprintf("job-%d-%d", number, len(b.Jobs))
		b.Jobs = append(slices.Clip(b.Jobs), job)
		for path, data := range files {
			id := strconv.Itoa(len(s.artifacts))
			s.artifacts = append(s.artifacts, artifact{api.Artifact{ID: id, JobID: job.ID, State: "finished", Path: path, FileSize: int64(len(data))}, number, data})
		}
	})
}

func (s *Server) routeArtifacts(pipeline string) {
	s.handle("GET "+pipeline+"/builds/{number}/artifacts", "read_artifacts", func(_ http.Header, r *http.Request) (int, any) {
		found := []api.Artifact{}
		for _, a := range s.artifacts {
			if strconv.Itoa(a.build) == r.PathValue("number") {
				a.DownloadURL = fmt.Sprintf("http://%s%s/builds/%d/jobs/%s/artifacts/%s/download", r.URL.Host, pipeline, a.build, a.JobID, a.ID)
				found = append(found, a.Artifact)
			}
		}
		return http.StatusOK, found
	})
	s.handle("GET "+pipeline+"/builds/{number}/jobs/{job}/artifacts/{id}/download", "read_artifacts", func(h http.Header, r *http.Request) (int, any) {
		h.Set("Location", "http://"+storageHost+"/"+r.PathValue("id")+"?signature=model")
		return http.StatusFound, map[string]string{"url": h.Get("Location")}
	})
	s.mux.HandleFunc("GET /{id}", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		id, err := strconv.Atoi(r.PathValue("id"))
		if err != nil || id >= len(s.artifacts) || r.URL.Host != storageHost || r.Header.Get("Authorization") != "" {
			http.Error(w, "<Error>Access denied</Error>", http.StatusForbidden)
			return
		}
		_, _ = w.Write(s.artifacts[id].data) // the caller may have gone
	})
}
