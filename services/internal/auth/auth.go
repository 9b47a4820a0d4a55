// Package auth establishes who is calling the server, from a token in the config or from
// the session of a person who has signed in, and says which role each RPC needs.
//
// It keeps no role with a session. Roles are worked out on each call from the config
// that is then in force.
package auth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	// recheckEvery is how soon a stream ends once its session has, on any gateway.
	recheckEvery  = time.Second
	lookupTimeout = 5 * time.Second
)

// An Identity is a caller, with their session if they are a person.
type Identity struct {
	access.Caller
	Session *entity.Session
}

type sessionKey struct{}

// WithIdentity tells a handler who is calling it, under which rule.
func WithIdentity(ctx context.Context, who Identity, rule Rule) context.Context {
	return context.WithValue(access.WithCaller(ctx, who.Caller, rule.Role), sessionKey{}, who.Session)
}

// IdentityOf returns what [WithIdentity] was given.
func IdentityOf(ctx context.Context) Identity {
	session, _ := ctx.Value(sessionKey{}).(*entity.Session)
	return Identity{access.CallerOf(ctx), session}
}

// An Authenticator identifies callers.
type Authenticator struct {
	config *config.Live
	store  storage.Storage
	// tokens has the tokens by their digest, so that the time a look-up takes says nothing about them.
	tokens func() map[string]config.Token
}

// New returns an Authenticator that follows reloads of the config.
func New(live *config.Live, store storage.Storage) *Authenticator {
	return &Authenticator{config: live, store: store, tokens: config.Derive(live, func(cfg *config.Config) map[string]config.Token {
		tokens := map[string]config.Token{}
		for _, token := range cfg.Tokens {
			tokens[Digest(token.Secret)] = token
		}
		return tokens
	})}
}

// Digest returns the form in which a secret is looked up and stored.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// AdmitsEverybody reports whether callers need neither a token nor a session.
func (a *Authenticator) AdmitsEverybody() bool { return a.config.Current().AdmitsEverybody() }

// Identify checks an Authorization header. Its error is a gRPC status, whose code is
// Unavailable if the session could not be read. A person may have no role.
func (a *Authenticator) Identify(ctx context.Context, authorization string) (Identity, error) {
	cfg := a.config.Current()
	if cfg.AdmitsEverybody() {
		return Identity{Caller: access.Trusted("", access.API)}, nil
	}
	scheme, secret, _ := strings.Cut(authorization, " ")
	secret = strings.TrimSpace(secret)
	token, isToken := a.tokens()[Digest(secret)]
	switch bearer := strings.EqualFold(scheme, "Bearer"); {
	case !bearer && cfg.Login != nil:
		return Identity{}, status.Error(codes.Unauthenticated, "you are not signed in; run sq login, set SQ_TOKEN, or send Authorization: Bearer TOKEN")
	case !bearer:
		return Identity{}, status.Error(codes.Unauthenticated, "this server needs a token; set SQ_TOKEN, or send Authorization: Bearer TOKEN")
	case isToken:
		grants := []access.Grant{{Role: token.Role, Queues: token.Queues}}
		return Identity{Caller: access.Caller{Name: token.Name, ID: "token:" + token.Name, Grants: grants, Via: access.API}}, nil
	case cfg.Login != nil && strings.HasPrefix(secret, config.SessionPrefix):
		return a.identifyPerson(ctx, cfg, secret)
	default:
		return Identity{}, status.Error(codes.Unauthenticated, "this server does not know that token")
	}
}

func (a *Authenticator) identifyPerson(ctx context.Context, cfg *config.Config, secret string) (Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	session, err := a.store.Gateway().Session(ctx, Digest(secret))
	if err != nil && !errors.Is(err, entity.ErrNotFound) {
		// The caller is not known yet, and so is given no detail.
		return Identity{}, status.Error(codes.Unavailable, "your session cannot be checked, because the database does not answer")
	}
	if err != nil || !inForce(cfg.Login, &session) {
		return Identity{}, status.Error(codes.Unauthenticated, "your session has expired or was ended; run sq login")
	}
	return Identity{Caller: callerFor(cfg, session.Person), Session: &session}, nil
}

// inForce reports whether a session still counts under these settings. It brings the
// session's expiry forward if they allow a shorter life than it was given.
func inForce(login *config.Login, s *entity.Session) bool {
	if limit := s.CreatedAt.Add(login.ExpiresAfter); limit.Before(s.ExpiresAt) {
		s.ExpiresAt = limit
	}
	return s.Person.Provider == login.Provider() && time.Now().Before(s.ExpiresAt)
}

// callerFor gives a person the role of each rule that names them or one of their groups.
// Their id comes from the provider's own, since an address or a login can pass to somebody else.
func callerFor(cfg *config.Config, p entity.Person) access.Caller {
	caller := access.Caller{Name: p.User, ID: "person:" + Digest(fmt.Sprintf("%q %q", p.Provider, p.Subject))[:32], Via: access.API}
	for _, rule := range cfg.Access {
		// GitHub ignores letter case. Other providers may have two groups that differ only by it.
		isGroup := func(group string) bool {
			return group == rule.Group || cfg.Login.GitHub != nil && sameName(group, rule.Group)
		}
		if rule.User != "" && sameName(rule.User, p.User) || rule.Group != "" && slices.ContainsFunc(p.Groups, isGroup) {
			caller.Grants = append(caller.Grants, access.Grant{Role: rule.Role, Queues: rule.Queues})
		}
	}
	return caller
}

// sameName ignores the case of ASCII letters only. Unicode's rules would make the Kelvin sign a "k".
func sameName(a, b string) bool {
	lower := func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}
	return strings.Map(lower, a) == strings.Map(lower, b)
}

// While returns a context that lasts as long as the header gives what it gave to who. The
// cause of its end is then a gRPC status. It outlasts a database that is away, so that a
// stream can report that.
func (a *Authenticator) While(ctx context.Context, authorization string, who Identity) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	var tick <-chan time.Time
	if who.Session != nil {
		tick = time.Tick(recheckEvery)
	}
	go func() {
		for ctx.Err() == nil {
			replaced := a.config.Replaced()
			switch now, err := a.Identify(ctx, authorization); {
			case status.Code(err) == codes.Unauthenticated:
				cancel(err)
			case err == nil && !reflect.DeepEqual(now.Grants, who.Grants):
				cancel(status.Error(codes.Unavailable, "your roles have changed; try again"))
			}
			select {
			case <-replaced:
			case <-tick:
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
