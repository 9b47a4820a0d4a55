package rig

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"
)

// A GitHost serves one repository over smart HTTP on loopback, as if from a distance.
type GitHost struct {
	// URL is the repository's.
	URL string

	server          *httptest.Server
	requests, bytes atomic.Int64
}

// Traffic counts HTTP requests, and the bytes in the bodies of their answers.
type Traffic struct{ Requests, Bytes int64 }

// Serve starts a host that waits for delay before it answers each request.
func (r Repo) Serve(delay time.Duration) (*GitHost, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: append(Env(), "GIT_PROJECT_ROOT="+filepath.Dir(string(r)), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"),
	}
	h := &GitHost{}
	h.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		h.requests.Add(1)
		time.Sleep(delay)
		// CGI cannot take a chunked body.
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		req.Body, req.ContentLength, req.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(countingWriter{w, &h.bytes}, req)
	}))
	h.URL = h.server.URL + "/" + filepath.Base(string(r))
	return h, nil
}

// TakeTraffic returns what the host has served since the last call.
func (h *GitHost) TakeTraffic() Traffic { return Traffic{h.requests.Swap(0), h.bytes.Swap(0)} }

// Close waits for the requests in progress, and stops the host.
func (h *GitHost) Close() error {
	h.server.Close()
	return nil
}

type countingWriter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.bytes.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}
