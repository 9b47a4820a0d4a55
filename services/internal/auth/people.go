package auth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
)

// CommandPath is the console's page that signs a command in.
const CommandPath = "/sign-in/command"

// People returns the RPCs about callers and their sessions.
func (a *Authenticator) People() pb.PeopleServer { return people{a} }

type people struct{ *Authenticator }

func (people) WhoAmI(ctx context.Context, _ *pb.WhoAmIRequest) (*pb.WhoAmIResponse, error) {
	who := IdentityOf(ctx)
	answer := &pb.WhoAmIResponse{Name: who.Name, Id: who.ID}
	for _, g := range who.Grants {
		answer.Grants = append(answer.Grants, &pb.Grant{Role: string(g.Role), Queues: g.Queues})
	}
	if who.Session != nil {
		answer.Session = sessionToWire(*who.Session)
	}
	return answer, nil
}

// StartLogin stores nothing, since anybody may call it. The session is made when a person has signed in.
func (p people) StartLogin(_ context.Context, call *pb.StartLoginRequest) (*pb.StartLoginResponse, error) {
	cfg := p.config.Current()
	switch {
	case !IsDigest(call.Digest):
		return nil, status.Error(codes.InvalidArgument, "the digest must be a SHA-256, as 64 hexadecimal digits in lower case")
	case cfg.AdmitsEverybody():
		return nil, status.Error(codes.FailedPrecondition, "this server admits everybody, so there is no need to sign in")
	case cfg.Login == nil:
		return nil, status.Error(codes.FailedPrecondition, "this server's config has no login; set SQ_TOKEN to one of its tokens")
	}
	return &pb.StartLoginResponse{Url: cfg.URL + CommandPath + "?key=" + call.Digest, Code: CodeFor(call.Digest)}, nil
}

// IsDigest reports whether text could have come from [Digest].
func IsDigest(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size && text == strings.ToLower(text)
}

// CodeFor returns the code that a person types to sign in the command with that digest. Having
// to type it keeps them from signing in somebody else's command by following a link.
func CodeFor(digest string) string {
	const letters = "BCDFGHJKLMNPQRSTVWXZ" // these spell no word, and look like no digit
	sum := sha256.Sum256([]byte("code for " + digest))
	code := sum[:8]
	for i, b := range code {
		code[i] = letters[int(b)%len(letters)]
	}
	return fmt.Sprintf("%s-%s", code[:4], code[4:])
}

func (p people) Logout(ctx context.Context, _ *pb.LogoutRequest) (*pb.LogoutResponse, error) {
	session := IdentityOf(ctx).Session
	if session == nil {
		return nil, status.Error(codes.InvalidArgument, "a token has no session to end; it works until it is removed from the config")
	}
	return &pb.LogoutResponse{}, unavailable(p.store.Gateway().DeleteSession(ctx, session.Digest))
}

func (p people) ListSessions(ctx context.Context, _ *pb.ListSessionsRequest) (*pb.ListSessionsResponse, error) {
	sessions, err := p.sessionsOfCaller(ctx)
	list := &pb.ListSessionsResponse{}
	for _, s := range sessions {
		list.Sessions = append(list.Sessions, sessionToWire(s))
	}
	return list, unavailable(err)
}

func (p people) RevokeSessions(ctx context.Context, call *pb.RevokeSessionsRequest) (*pb.RevokeSessionsResponse, error) {
	var revoked []*pb.Session
	err := p.store.InTx(ctx, func(ctx context.Context) error {
		revoked = nil
		sessions, err := p.sessionsOfCaller(ctx)
		if err != nil {
			return err
		}
		for _, s := range sessions {
			if which := strings.TrimSpace(call.Which); !sameName(which, s.ID) && !sameName(which, s.Person.User) {
				continue
			}
			if err := p.store.Gateway().DeleteSession(ctx, s.Digest); err != nil {
				return err
			}
			action := entity.Action{Kind: entity.ActionRevoke, Subject: s.Person.User, Detail: s.Client + " session " + s.ID}
			if err := gateway.Record(ctx, p.store.Gateway(), action); err != nil {
				return err
			}
			revoked = append(revoked, sessionToWire(s))
		}
		return nil
	})
	if err == nil && len(revoked) == 0 {
		return nil, status.Errorf(codes.NotFound, "no session that you may end has the id or the user %.255q; sq sessions list shows them", call.Which)
	}
	return &pb.RevokeSessionsResponse{Sessions: revoked}, unavailable(err)
}

// sessionsOfCaller returns the sessions in force that the caller may see and end: their
// own, or everybody's if they are an admin of the whole server.
func (p people) sessionsOfCaller(ctx context.Context) ([]entity.Session, error) {
	cfg, caller := p.config.Current(), access.CallerOf(ctx)
	if cfg.Login == nil {
		return nil, nil
	}
	sessions, err := p.store.Gateway().Sessions(ctx)
	var found []entity.Session
	for _, s := range sessions {
		if inForce(cfg.Login, &s) && (caller.RoleIn(access.WholeServer) == access.Admin || callerFor(cfg, s.Person).ID == caller.ID) {
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, func(a, b entity.Session) int { return strings.Compare(a.Person.User, b.Person.User) })
	return found, err
}

func sessionToWire(s entity.Session) *pb.Session {
	return &pb.Session{
		Id: s.ID, User: s.Person.User, Groups: s.Person.Groups, Client: s.Client,
		CreatedAt: timestamppb.New(s.CreatedAt), ExpiresAt: timestamppb.New(s.ExpiresAt),
	}
}

// unavailable gives an error of the database its gRPC code.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.Unavailable, err.Error())
}
