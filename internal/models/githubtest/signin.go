package githubtest

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"
	"golang.org/x/oauth2"
)

// The OAuth client with which people sign in.
const (
	ClientID     = "Iv1.0123456789abcdef"
	ClientSecret = "client-secret-of-the-model"
)

// A Person is an account that signs in.
type Person struct {
	ID    int64
	Login string
	// Organizations have the person as a member, and Invited have only asked them to join.
	Organizations, Invited []string
	// Teams are written as "organization/slug".
	Teams []string
}

// signIns is the state of the OAuth web flow.
type signIns struct {
	// browsing is the login that browsers have on the site.
	browsing string
	people   map[string]Person
	// codes has, for each code that has not been used, the query that asked for it and the login.
	codes map[string]url.Values
}

// BrowseAs has every browser signed in to the site as p, who approves whatever is asked.
func (s *Server) BrowseAs(p Person) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signIns.browsing, s.signIns.people[p.Login] = p.Login, p
}

func (s *Server) routeSignIn() {
	s.signIns = signIns{people: map[string]Person{}, codes: map[string]url.Values{}}
	s.mux.HandleFunc("GET /login/oauth/authorize", s.authorize)
	s.mux.HandleFunc("POST /login/oauth/access_token", s.exchangeCode)
	s.handle("GET /user/memberships/orgs", func(r *request) reply {
		var found []gh.Membership
		add := func(state string, organizations []string) {
			for _, name := range organizations {
				if asked := r.URL.Query().Get("state"); asked == "" || asked == state {
					found = append(found, gh.Membership{State: &state, Role: new("member"), Organization: &gh.Organization{Login: &name}})
				}
			}
		}
		add("active", s.signIns.people[r.login].Organizations)
		add("pending", s.signIns.people[r.login].Invited)
		return ok(page(r, found))
	})
	s.handle("GET /user/teams", func(r *request) reply {
		var found []gh.Team
		for _, team := range s.signIns.people[r.login].Teams {
			organization, slug, _ := strings.Cut(team, "/")
			found = append(found, gh.Team{Slug: &slug, Organization: &gh.Organization{Login: &organization}})
		}
		return ok(page(r, found))
	})
}

func (s *Server) authorize(w http.ResponseWriter, req *http.Request) {
	asked, code := req.URL.Query(), rand.Text()
	if asked.Get("client_id") != ClientID {
		http.NotFound(w, req)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	asked.Set("login", s.signIns.browsing)
	s.signIns.codes[code] = asked
	http.Redirect(w, req, asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode(), http.StatusFound)
}

// exchangeCode answers with a form, and with the status 200 even if it refuses.
func (s *Server) exchangeCode(w http.ResponseWriter, req *http.Request) {
	code, answer := req.PostFormValue("code"), url.Values{}
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := s.signIns.codes[code]
	delete(s.signIns.codes, code)
	switch {
	case req.PostFormValue("client_id") != ClientID || req.PostFormValue("client_secret") != ClientSecret:
		answer.Set("error", "incorrect_client_credentials")
	case asked == nil || asked.Has("code_challenge") && asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(req.PostFormValue("code_verifier")):
		answer.Set("error", "bad_verification_code")
	case asked.Get("redirect_uri") != req.PostFormValue("redirect_uri"):
		answer.Set("error", "redirect_uri_mismatch")
	default:
		token := "ghu_" + rand.Text()
		s.tokens[token] = grant{login: asked.Get("login"), expires: time.Now().Add(8 * time.Hour)}
		answer = url.Values{"access_token": {token}, "token_type": {"bearer"}}
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	_, _ = w.Write([]byte(answer.Encode())) // The caller may have gone.
}
