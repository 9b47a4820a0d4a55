package githubtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/github"
)

const (
	// Bot is the login that the queue usually has.
	Bot = "queue-bot"
	// AppBot is the login of the App's installation.
	AppBot = appSlug + "[bot]"

	appSlug               = "queue-app"
	appID, installationID = 7, 42
)

// A grant is what a token stands for.
type grant struct {
	login   string
	expires time.Time
	// resourceOwner is the one account whose repositories a fine-grained token can reach.
	resourceOwner string
}

// Token returns a new personal token of login.
func (s *Server) Token(login string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := "ghp_" + rand.Text()
	s.tokens[token] = grant{login: login, expires: time.Now().AddDate(1, 0, 0)}
	return token
}

const fineGrainedPrefix = "github_pat_"

// FineGrainedToken returns a new token of login, for the repositories of one owner.
func (s *Server) FineGrainedToken(login, resourceOwner string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := fineGrainedPrefix + rand.Text()
	s.tokens[token] = grant{login, time.Now().AddDate(1, 0, 0), resourceOwner}
	return token
}

// Tokens returns every token that was ever issued, to look for where none belongs.
func (s *Server) Tokens() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.tokens))
}

// App installs the server's one App. Its tokens last an hour.
func (s *Server) App() *github.App {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &github.App{ID: appID, Installation: installationID, Key: s.newAppKey()}
}

func (s *Server) newAppKey() []byte {
	var err error
	s.appKey, err = rsa.GenerateKey(rand.Reader, 1024) //nolint:gosec // it guards nothing, and is quick to make
	require.NoError(s.t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.appKey)})
}

// authenticate returns the caller's login, or "".
func (s *Server) authenticate(req *http.Request) string {
	_, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	switch path := strings.TrimPrefix(req.URL.Path, apiPrefix); {
	case token == "" && (strings.HasPrefix(path, "/users/") || strings.HasPrefix(path, "/app-manifests/")):
		return "anonymous"
	case !strings.HasPrefix(path, "/app") && !strings.HasSuffix(path, "/installation"):
		return s.holder(token)
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return s.appKey.Public(), nil }, jwt.WithValidMethods([]string{"RS256"}))
	if err != nil || claims.Issuer != strconv.Itoa(appID) || time.Until(claims.ExpiresAt.Time) > 10*time.Minute {
		return ""
	}
	return appSlug
}

func (s *Server) holder(token string) string {
	if g := s.tokens[token]; time.Now().Before(g.expires) {
		return g.login
	}
	return ""
}

func (s *Server) routeAuth() {
	s.handle("GET /user", func(r *request) reply {
		if r.login == AppBot {
			return refuse(http.StatusForbidden, "Resource not accessible by integration")
		}
		return ok(gh.User{ID: new(s.signIns.people[r.login].ID), Login: &r.login})
	})
	s.handle("GET /app", func(*request) reply { return ok(gh.App{ID: new(int64(appID)), Slug: new(appSlug)}) })
	s.handle("POST /app/installations/{id}/access_tokens", func(r *request) reply {
		if r.number("id") != installationID {
			return notFound()
		}
		token, expires := "ghs_"+rand.Text(), time.Now().Add(time.Hour)
		s.tokens[token] = grant{login: AppBot, expires: expires}
		return reply{http.StatusCreated, gh.InstallationToken{Token: &token, ExpiresAt: &gh.Timestamp{Time: expires}}}
	})
}

func (s *Server) routeGit(r *Repo) {
	prefix := "/" + r.FullName() + ".git"
	git := http.StripPrefix(prefix, r.Handler())
	s.mux.HandleFunc(prefix+"/", func(w http.ResponseWriter, req *http.Request) {
		_, token, _ := req.BasicAuth()
		s.mu.Lock()
		login, level := s.holder(token), "read"
		if strings.Contains(req.URL.String(), "git-receive-pack") {
			level = "write"
		}
		allowed := s.appMay(login, "contents", level)
		s.mu.Unlock()
		if login == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
			http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
			return
		}
		if !allowed {
			http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
			return
		}
		git.ServeHTTP(w, req)
	})
}
