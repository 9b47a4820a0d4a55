package gitrepo_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func passOn(w http.ResponseWriter, req *http.Request, git http.Handler) { git.ServeHTTP(w, req) }

// relay passes on git's answer, after edit has had its body.
func relay(w http.ResponseWriter, req *http.Request, git http.Handler, edit func([]byte) []byte) {
	answer := httptest.NewRecorder()
	git.ServeHTTP(answer, req)
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	_, _ = w.Write(edit(answer.Body.Bytes()))
}

func TestALookupIsOneRequestForOnlyItsRefs(t *testing.T) {
	t.Parallel()
	for _, branch := range []string{"main", ""} {
		remote := gittest.NewRemote(t)
		remote.Write("unrelated", gittest.Files{"u": "u"})
		var requests atomic.Int32
		repo := gittest.Open(t, gitrepo.Config{Branch: branch, URL: remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
			requests.Add(1)
			relay(w, req, git, func(body []byte) []byte {
				assert.NotContains(t, string(body), "unrelated")
				return body
			})
		})})
		const lookups = 3
		for i := range lookups {
			change := remote.Write("change", gittest.Files{"f": fmt.Sprint(i)})
			trunk, refs, err := repo.Trunk(t.Context(), change.Ref, "refs/sq/ticket/main")
			require.NoError(t, err)
			assert.Equal(t, []entity.SHA{remote.Head("main"), change.Head}, []entity.SHA{trunk, refs[change.Ref]})
		}
		assert.EqualValues(t, 1+lookups, requests.Load(), "the capabilities are read once")
	}
}

func TestABrokenListIsNotTakenForDeletedBranches(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	for name, edit := range map[string]func([]byte) []byte{
		"empty":           func([]byte) []byte { return nil },
		"without its end": func(body []byte) []byte { return bytes.TrimSuffix(body, []byte("0000")) },
		"cut in a line":   func(body []byte) []byte { return body[:20] },
		"an error":        func([]byte) []byte { return []byte("000dERR busy\n0000") },
		"a web page":      func([]byte) []byte { return []byte("<html>Sign in</html>") },
	} {
		var broken atomic.Bool
		repo := gittest.Open(t, gitrepo.Config{URL: remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
			if broken.Load() && req.Method == http.MethodPost {
				relay(w, req, git, edit)
				return
			}
			git.ServeHTTP(w, req)
		})})
		for _, fails := range []bool{false, true, false} {
			broken.Store(fails)
			refs, err := repo.Refs(t.Context(), []string{"refs/heads/main"})
			assert.Equal(t, fails, errs.IsOutage(err), "%s: %v", name, err)
			assert.Equal(t, !fails, refs["refs/heads/main"] == remote.Head("main"), name)
		}
	}
}

func TestARemoteWithAnOlderProtocolIsStillListed(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	trunk, _, err := gittest.Open(t, gitrepo.Config{URL: remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		req.Header.Del("Git-Protocol")
		git.ServeHTTP(w, req)
	})}).Trunk(t.Context())
	require.NoError(t, err)
	assert.Equal(t, remote.Head("main"), trunk)
}

// useRemote looks up trunk, fetches it and pushes it, starting with each in turn.
func useRemote(t *testing.T, remote *gittest.Remote, c gitrepo.Config) {
	tip := remote.Head("main")
	for _, lookUpFirst := range []bool{true, false} {
		repo := gittest.Open(t, c)
		if lookUpFirst {
			trunk, _, err := repo.Trunk(t.Context())
			require.NoError(t, err)
			assert.Equal(t, tip, trunk)
		}
		require.NoError(t, repo.Fetch(t.Context(), tip))
		require.NoError(t, repo.Force(t.Context(), gitrepo.Update{Ref: fmt.Sprint("refs/heads/", lookUpFirst), To: tip}))
	}
}

func TestThePasswordGoesWithTheFirstRequest(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	url := remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		_, password, _ := req.BasicAuth()
		assert.Equal(t, "secret", password, req.URL)
		git.ServeHTTP(w, req)
	})
	useRemote(t, remote, gitrepo.Config{URL: withUser(url, "me:secret")})
	useRemote(t, remote, gitrepo.Config{URL: url, Token: func(context.Context) (string, error) { return "secret", nil }})
}

func TestAnOpenConnectionUsesANewToken(t *testing.T) {
	t.Parallel()
	var token atomic.Value
	url := gittest.NewRemote(t).Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		_, password, _ := req.BasicAuth()
		assert.Equal(t, token.Load(), password)
		git.ServeHTTP(w, req)
	})
	repo := gittest.Open(t, gitrepo.Config{URL: url, Token: func(context.Context) (string, error) { return token.Load().(string), nil }})
	for _, next := range []string{"first", "second"} {
		token.Store(next)
		_, _, err := repo.Trunk(t.Context())
		require.NoError(t, err)
	}
}

func TestThePasswordGoesToNoOtherHost(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	other := remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		assert.Empty(t, req.Header.Get("Authorization"), req.URL)
		git.ServeHTTP(w, req)
	})
	own := remote.Serve(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Redirect(w, req, strings.TrimSuffix(other, "/remote.git")+req.URL.RequestURI(), http.StatusMovedPermanently)
	})
	for _, gitconfig := range []string{"", fmt.Sprintf("[http %q]\nfollowRedirects = true\n", own), fmt.Sprintf("[url %q]\ninsteadOf = %s\n", other, own)} {
		useRemote(t, remote, gitrepo.Config{URL: withUser(own, "me:secret"), Env: home(t, gitconfig)})
	}
}

func TestARemoteThatMovedOnItsOwnHostStillGetsThePassword(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	url := remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		if rest, moved := strings.CutPrefix(req.URL.RequestURI(), "/old"); moved {
			http.Redirect(w, req, rest, http.StatusMovedPermanently)
		} else if _, password, _ := req.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			git.ServeHTTP(w, req)
		}
	})
	useRemote(t, remote, gitrepo.Config{URL: withUser(strings.Replace(url, "/remote.git", "/old/remote.git", 1), "me:secret")})
}
