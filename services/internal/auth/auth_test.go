package auth_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

const issuer = "https://id.example.com"

func withLogin(issuer string, life time.Duration, rules ...config.AccessRule) *config.Config {
	return &config.Config{Login: &config.Login{OIDC: &config.OIDCLogin{Issuer: issuer}, ExpiresAfter: life}, Access: rules}
}

func TestASessionGoesByTheConfigInForce(t *testing.T) {
	t.Parallel()
	db := dbtest.SQLite(t)
	store := sqlstore.New(db)
	require.NoError(t, store.Migrate(t.Context()))
	add := func(secret, user string, left time.Duration) {
		require.NoError(t, store.Gateway().AddSession(t.Context(), entity.Session{
			Digest: auth.Digest(secret), Person: entity.Person{Provider: issuer, Subject: secret, User: user, Groups: []string{"engineering"}},
			CreatedAt: time.Now().Add(-time.Hour), ExpiresAt: time.Now().Add(left),
		}))
	}
	add("sqs_good", "kim@example.com", time.Hour)
	add("sqs_kelvin", "\u212aim@example.com", time.Hour)
	add("sqs_expired", "kim@example.com", -time.Second)
	group := config.AccessRule{Group: "engineering", Role: access.Submit}
	user := config.AccessRule{User: "Kim@example.com", Role: access.Admin, Queues: []string{"main"}}
	live := config.NewLive(withLogin(issuer, 24*time.Hour, group, user))
	callers := auth.New(live, store)
	roles := func(secret string) string {
		who, err := callers.Identify(t.Context(), "Bearer "+secret)
		if err != nil {
			return status.Code(err).String()
		}
		return string(who.RoleIn("main") + " " + who.RoleIn("other"))
	}
	assert.Equal(t, "admin submit", roles("sqs_good"))
	assert.Equal(t, "submit submit", roles("sqs_kelvin"))
	assert.Equal(t, "Unauthenticated", roles("sqs_expired"))
	assert.Equal(t, "Unauthenticated", roles(auth.Digest("sqs_good")), "what the database holds is no secret")

	who, err := callers.Identify(t.Context(), "Bearer sqs_good")
	require.NoError(t, err)
	stream, stop := callers.While(t.Context(), "Bearer sqs_good", who)
	defer stop()
	live.Set(withLogin(issuer, 24*time.Hour, user))
	assert.Equal(t, "admin ", roles("sqs_good"))
	<-stream.Done()
	assert.Equal(t, codes.Unavailable, status.Code(context.Cause(stream)), "the client reconnects with its new roles")

	live.Set(withLogin(issuer, time.Minute, user))
	assert.Equal(t, "Unauthenticated", roles("sqs_good"), "a shorter life applies to old sessions")
	live.Set(withLogin("https://other.example.com", 24*time.Hour, user))
	assert.Equal(t, "Unauthenticated", roles("sqs_good"))
	live.Set(withLogin(issuer, 24*time.Hour, user))
	require.NoError(t, db.Close())
	assert.Equal(t, "Unavailable", roles("sqs_good"))
}

func TestAnRPCWithNoRuleIsForAdminsOfTheWholeServer(t *testing.T) {
	t.Parallel()
	rule := auth.RuleFor("/submitqueue.v1.Gateway/AddedLater")
	require.NoError(t, rule.Admit(access.Trusted("root", access.API)))
	almost := access.Caller{Grants: []access.Grant{{Role: access.Land}, {Role: access.Admin, Queues: []string{"main"}}}}
	assert.Equal(t, codes.PermissionDenied, status.Code(rule.Admit(almost)))
}
