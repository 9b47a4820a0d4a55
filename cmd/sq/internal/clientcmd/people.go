package clientcmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

func whoami() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show who the server takes you for, and your roles", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		who, err := c.gateway.People.WhoAmI(ctx, &pb.WhoAmIRequest{})
		if err != nil {
			return err
		}
		c.show(who, func() { c.view.Caller(who) })
		return nil
	})
	return cmd
}

func sessions() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List your sessions or, as an admin, everybody's", Args: takes(0, 0)}
	list.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.People.ListSessions(ctx, &pb.ListSessionsRequest{})
		if err != nil {
			return err
		}
		showList(c, answer.GetSessions(), c.view.Sessions, "No sessions.")
		return nil
	})
	revoke := &cobra.Command{Use: "revoke SESSION|USER", Short: "End one session, or all of a user's", Args: takes(1, 1)}
	revoke.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.People.RevokeSessions(ctx, &pb.RevokeSessionsRequest{Which: c.args[0]})
		if err != nil {
			return err
		}
		showList(c, answer.GetSessions(), c.view.Revoked, "")
		return nil
	})
	return parent(&cobra.Command{Use: "sessions", Short: "List and end the sessions of people who have signed in"}, list, revoke)
}

func actions() *cobra.Command {
	cmd := &cobra.Command{
		Use: "actions", Short: "List who did what, newest first", Args: takes(0, 0),
		Long: `Lists pauses, freezes, hotfixes, changes of priority, cancels, reverts, gates,
quarantines, replays, reloads and revoked sessions, in the queues that you may read.`,
	}
	// This is not the usual flag, whose default is one queue.
	queue := cmd.Flags().StringP("queue", "q", "", "list only this queue's")
	limit := cmd.Flags().IntP("limit", "n", 50, "how many to list")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		if *limit < 1 {
			return errors.New("--limit must be 1 or more")
		}
		var found []*pb.Action
		for token := ""; len(found) < *limit; {
			page, err := c.gateway.ListActions(ctx, &pb.ListActionsRequest{Queue: *queue, PageSize: int32(min(*limit-len(found), 1000)), PageToken: token})
			if err != nil {
				return err
			}
			if found, token = append(found, page.GetActions()...), page.GetNextPageToken(); token == "" {
				break
			}
		}
		showList(c, found, c.view.Actions, "Nothing is on record.")
		return nil
	})
	return cmd
}
