package gittest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
)

// Serve serves the remote over smart HTTP on loopback, and returns its URL. Each
// request goes to intercept, with its body already read, and may be passed on to git.
func (r *Remote) Serve(intercept func(w http.ResponseWriter, req *http.Request, git http.Handler)) string {
	prefix := "/" + filepath.Base(r.Dir)
	git := http.StripPrefix(prefix, r.Handler())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, err := io.ReadAll(req.Body); err == nil {
			req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			intercept(w, req, git)
		}
	}))
	r.t.Cleanup(server.Close)
	return server.URL + prefix
}

// Handler serves the remote over smart HTTP, at the root of its path. Like a forge, it
// runs git's services itself. Going through git http-backend would start three processes
// for each request instead of one, and that is much of the time that the tests take.
func (r *Remote) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, service := range []string{"upload-pack", "receive-pack"} {
		mux.HandleFunc("POST /git-"+service, func(w http.ResponseWriter, req *http.Request) {
			r.runService(w, req, service, "result", "")
		})
	}
	mux.HandleFunc("GET /info/refs", func(w http.ResponseWriter, req *http.Request) {
		service := "upload-pack"
		if req.FormValue("service") == "git-receive-pack" {
			service = "receive-pack"
		}
		line := "# service=git-" + service + "\n"
		r.runService(w, req, service, "advertisement", fmt.Sprintf("%04x%s0000", 4+len(line), line), "--advertise-refs")
	})
	return mux
}

// runService answers with what git prints, after a preface. Git runs to its end even if
// the client has gone, and reports its own failures within the protocol.
func (r *Remote) runService(w http.ResponseWriter, req *http.Request, service, kind, preface string, flags ...string) {
	cmd := exec.Command("git", append([]string{service, "--stateless-rpc", "."}, flags...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = r.Dir, append(Env(), "GIT_PROTOCOL="+req.Header.Get("Git-Protocol")), req.Body
	if req.Header.Get("Content-Encoding") == "gzip" {
		unzipped, err := gzip.NewReader(req.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		cmd.Stdin = unzipped
	}
	out, err := cmd.Output()
	if err != nil && len(out) == 0 {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", "application/x-git-"+service+"-"+kind)
	fmt.Fprintf(w, "%s%s", preface, out)
}

// IsPush reports whether req carries a push.
func IsPush(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/git-receive-pack") }
