package clientcmd

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/browser"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/services/config"
)

const (
	loginPatience = 10 * time.Minute
	loginPoll     = 500 * time.Millisecond
)

// PeopleCommands returns the commands about who is calling, and who did what.
func PeopleCommands() []*cobra.Command {
	return withClientFlags(login(), logout(), whoami(), sessions(), actions())
}

func login() *cobra.Command {
	cmd := &cobra.Command{
		Use: "login", Short: "Sign in through the browser", Args: takes(0, 0),
		Long: `Shows a link and a code. Open the link in a browser on any machine, type the code
and sign in. Later commands to the same server then act as you, unless SQ_TOKEN is set.`,
	}
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the link")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		saved, err := savedSessionFor(c.server.Server)
		if err != nil {
			return fmt.Errorf("there is nowhere to save a session: %w", err)
		}
		// The secret is made here, and the link holds only its digest.
		secret := config.SessionPrefix + rand.Text()
		started, err := c.gateway.People.StartLogin(ctx, &pb.StartLoginRequest{Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))})
		if err != nil {
			return err
		}
		c.note("Open this link in a browser on any machine, and type the code %s there:", started.GetCode())
		c.note("  %s", started.GetUrl())
		if link := started.GetUrl(); !*noBrowser && (strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://")) {
			_ = browser.Open(link) // the link has been printed
		}
		who, err := c.awaitSignIn(ctx, secret)
		if err != nil {
			return err
		}
		earlier, _ := saved.read() // if it cannot be read, it cannot be ended
		if err := saved.write(secret); err != nil {
			_ = c.endSession(ctx, secret) // nobody has its secret any more
			return exit.Errorf(exit.Failed, "cannot save the session: %w", err)
		}
		if earlier != "" {
			_ = c.endSession(ctx, earlier) // likewise
		}
		c.show(who, func() { c.view.Caller(who) })
		if os.Getenv("SQ_TOKEN") != "" {
			c.note("SQ_TOKEN is set, and is used in place of this session until you unset it.")
		}
		return nil
	})
	return cmd
}

// connectWith returns another connection to the same server, with that secret for its token.
func (c *call) connectWith(secret string) (*client.Client, error) {
	server := c.server
	server.Token = secret
	return client.New(server)
}

// awaitSignIn returns once the server knows the secret. It outlasts a restart of the server.
func (c *call) awaitSignIn(ctx context.Context, secret string) (*pb.WhoAmIResponse, error) {
	gateway, err := c.connectWith(secret)
	if err != nil {
		return nil, err
	}
	defer gateway.Close()
	for deadline := time.Now().Add(loginPatience); time.Now().Before(deadline); {
		who, err := gateway.People.WhoAmI(ctx, &pb.WhoAmIRequest{})
		if code := grpcstatus.Code(err); code != codes.Unauthenticated && code != codes.Unavailable {
			return who, err
		}
		if err := lifecycle.Sleep(ctx, loginPoll); err != nil {
			return nil, err
		}
	}
	return nil, exit.Errorf(exit.Failed, "nobody signed in within %.0f minutes; run sq login again", loginPatience.Minutes())
}

// endSession succeeds too if the server no longer knows the session.
func (c *call) endSession(ctx context.Context, secret string) error {
	gateway, err := c.connectWith(secret)
	if err != nil {
		return err
	}
	defer gateway.Close()
	_, err = gateway.People.Logout(ctx, &pb.LogoutRequest{})
	if code := grpcstatus.Code(err); code == codes.Unauthenticated || code == codes.InvalidArgument {
		return nil
	}
	return gateway.Translate(err)
}

func logout() *cobra.Command {
	cmd := &cobra.Command{Use: "logout", Short: "End the session that sq login saved", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		saved, err := savedSessionFor(c.server.Server)
		if err != nil {
			return err
		}
		secret, err := saved.read()
		if err != nil {
			return err
		} else if secret == "" {
			c.show(&pb.LogoutResponse{}, func() { c.view.Print("You are not signed in to this server.") })
			return nil
		}
		ending := c.endSession(ctx, secret)
		if err := os.Remove(string(saved)); err != nil {
			return exit.Error{Code: exit.Failed, Err: err}
		}
		if ending != nil {
			c.note("This machine has forgotten the session, but the server has it until it expires or sq sessions revoke ends it.")
			return ending
		}
		c.show(&pb.LogoutResponse{}, func() { c.view.Print("Signed out.") })
		return nil
	})
	return cmd
}
