package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// CallbackPath is the console's page to which a provider sends people back.
const CallbackPath = "/sign-in/callback"

// providerTimeout bounds all the calls to the provider that one step of a sign-in makes.
const providerTimeout = 20 * time.Second

// An Attempt is a sign-in that has begun. The browser keeps it, so that any gateway can finish it.
type Attempt struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	// Command is the digest of a command's secret, if the session is for that and not for the browser.
	Command string `json:"command,omitempty"`
}

// NewAttempt returns an attempt for the browser, with fresh random values.
func NewAttempt() Attempt {
	return Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
}

// A provider is where people prove who they are, by OAuth's code flow.
type provider interface {
	// oauth returns its endpoints, and the scopes to ask for.
	oauth() oauth2.Config
	// person says whose tokens these are.
	person(ctx context.Context, token *oauth2.Token, nonce string) (entity.Person, error)
}

// connect returns the config's provider, and this server's client of it. Nothing is kept from
// one sign-in to the next, so a reload or a provider's new key takes effect at once.
func connect(ctx context.Context, cfg *config.Config) (p provider, client oauth2.Config, err error) {
	var registered config.OAuthClient
	switch login := cfg.Login; {
	case login == nil:
		return nil, client, entity.Errorf(entity.ErrNotFound, "this server's config has no login")
	case login.OIDC != nil:
		if p, err = discover(ctx, login.OIDC); err != nil {
			return nil, client, err
		}
		registered = login.OIDC.OAuthClient
	default:
		p, registered = gitHub{login.GitHub.URL}, login.GitHub.OAuthClient
	}
	client = p.oauth()
	client.ClientID, client.ClientSecret, client.RedirectURL = registered.ClientID, registered.ClientSecret, cfg.URL+CallbackPath
	return p, client, nil
}

// Begin returns the provider's page to which to send the browser.
func (a *Authenticator) Begin(ctx context.Context, attempt Attempt) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	_, client, err := connect(ctx, a.config.Current())
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(attempt.State, oauth2.S256ChallengeOption(attempt.Verifier), oauth2.SetAuthURLParam("nonce", attempt.Nonce)), nil
}

// Finish checks the answer with which the provider sent the browser back, and makes a session.
// It returns the session's secret, unless a command has that. The provider's own tokens are
// dropped, since they may be good for much more than signing in.
func (a *Authenticator) Finish(ctx context.Context, attempt Attempt, answer url.Values) (secret string, _ entity.Session, _ error) {
	cfg := a.config.Current()
	person, err := verify(ctx, cfg, attempt, answer)
	if err != nil {
		return "", entity.Session{}, err
	}
	if callerFor(cfg, person).BestRole() == access.None {
		groups := "no group"
		if len(person.Groups) > 0 {
			groups = fmt.Sprintf("the groups %.1000s", strings.Join(person.Groups, ", "))
		}
		return "", entity.Session{}, refusal("you are %s, in %s, and that has no role here; ask an admin to add you to access in the server's config", person.User, groups)
	}
	now := time.Now().UTC()
	session := entity.Session{
		Digest: attempt.Command, ID: strings.ToLower(rand.Text()[:12]), Person: person, Client: "command",
		CreatedAt: now, ExpiresAt: now.Add(cfg.Login.ExpiresAfter),
	}
	if attempt.Command == "" {
		secret = config.SessionPrefix + rand.Text()
		session.Digest, session.Client = Digest(secret), "browser"
	}
	return secret, session, a.store.Gateway().AddSession(ctx, session)
}

func verify(ctx context.Context, cfg *config.Config, attempt Attempt, answer url.Values) (entity.Person, error) {
	switch {
	case attempt.State == "" || subtle.ConstantTimeCompare([]byte(attempt.State), []byte(answer.Get("state"))) != 1:
		return entity.Person{}, refusal("the answer's state is not that of a sign-in which this browser began in the last few minutes; start again")
	case attempt.Command != "" && !IsDigest(attempt.Command):
		return entity.Person{}, refusal("the command's key is malformed; run sq login again")
	case answer.Has("error"):
		return entity.Person{}, refusal("the provider refused: %.100s %.300s", answer.Get("error"), answer.Get("error_description"))
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	p, client, err := connect(ctx, cfg)
	if err != nil {
		return entity.Person{}, err
	}
	token, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(attempt.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer may quote the client's secret.
		return entity.Person{}, refusal("the provider would not exchange its code (%d %.100s); start again, and if that fails, have an admin check client_id and client_secret",
			refused.Response.StatusCode, refused.ErrorCode)
	} else if err != nil {
		return entity.Person{}, fmt.Errorf("cannot reach the provider: %w", err)
	}
	person, err := p.person(ctx, token, attempt.Nonce)
	if err != nil {
		return entity.Person{}, err
	}
	person.Provider = cfg.Login.Provider()
	return person, entity.CheckLength("your name", person.User)
}

func refusal(format string, args ...any) error {
	return entity.Errorf(entity.ErrDenied, format, args...)
}
