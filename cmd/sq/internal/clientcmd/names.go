package clientcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	rpc "google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// This file works out which queue and which request the user means.

// pickQueue settles c.queue, if neither --queue nor SQ_QUEUE has. With nothing to go by it
// leaves that empty, and the server's answer lists the queues.
func (c *call) pickQueue(ctx context.Context) error {
	if c.queue != "" {
		return nil
	}
	queues, ofClone, err := c.likelyQueues(ctx)
	switch {
	case len(queues) == 1:
		c.queue = queues[0].GetName()
	case ofClone:
		names := make([]string, len(queues))
		for i, q := range queues {
			if names[i] = q.GetName(); q.GetBranch() != "" {
				names[i] += " (branch " + q.GetBranch() + ")"
			}
		}
		return fmt.Errorf("say which queue, with --queue or SQ_QUEUE; for this clone's remote, the queues are: %s", strings.Join(names, ", "))
	}
	return err
}

// likelyQueues returns the queue that the user has named, or else those for the remotes of the
// clone at hand, or else all. It returns none if the server does not list its queues.
func (c *call) likelyQueues(ctx context.Context) (queues []*pb.Queue, ofClone bool, _ error) {
	if c.queue != "" {
		return []*pb.Queue{{Name: c.queue}}, false, nil
	}
	answer, err := c.gateway.ListQueues(ctx, &pb.ListQueuesRequest{})
	if rpc.Code(err) == codes.Unimplemented {
		return nil, false, nil // It runs only stovepipe, for example.
	}
	if queues = answer.GetQueues(); len(queues) < 2 {
		return queues, false, err
	}
	remotes := cloneRemotes(ctx)
	// One repository is often reached by SSH on one port, and by HTTPS on another.
	for _, spell := range []func(string) string{strings.Clone, withoutPort} {
		matches := slices.DeleteFunc(slices.Clone(queues), func(q *pb.Queue) bool {
			return !slices.ContainsFunc(remotes, func(remote string) bool { return spell(remote) == spell(q.GetRepository()) })
		})
		if len(matches) > 0 {
			return matches, true, nil
		}
	}
	return queues, false, nil
}

var hostAndPort = regexp.MustCompile(`^([^/]+):\d+/`)

func withoutPort(repository string) string { return hostAndPort.ReplaceAllString(repository, "$1/") }

// cloneRemotes returns the repositories that the clone at hand fetches from, named as a queue names its own.
func cloneRemotes(ctx context.Context) (repositories []string) {
	listing, _ := git(ctx, "remote", "--verbose") // Outside a clone there are none.
	for line := range strings.Lines(listing) {
		_, rest, _ := strings.Cut(line, "\t")
		address, _, fetches := strings.Cut(rest, " (fetch)")
		location, err := gitrepo.ParseURL(address)
		if !fetches || err != nil {
			continue
		}
		if location.Scheme == "" && !filepath.IsAbs(address) {
			top, _ := git(ctx, "rev-parse", "--show-toplevel") // Git takes such a path from there.
			if location, err = gitrepo.ParseURL(filepath.Join(top, address)); err != nil {
				continue
			}
		}
		repositories = append(repositories, location.Name)
	}
	return repositories
}

// request returns the request that an argument names: by its id, by its number, or by a change.
func (c *call) request(ctx context.Context, name string) (*pb.Request, error) {
	id, notID := entity.ParseRequestID(name)
	switch {
	case notID != nil:
		return c.findByChange(ctx, name)
	case id.Queue == "":
		if err := c.pickQueue(ctx); err != nil {
			return nil, err
		}
		if c.queue != "" {
			name = c.queue + "/" + name
		}
		return c.gateway.Get(ctx, &pb.GetRequest{Id: name})
	case entity.CheckQueueName(id.Queue) != nil || strings.HasPrefix(name, branchPrefix):
		return c.findByChange(ctx, name) // It only ends like an id, as the URL of a pull request does.
	}

	var r *pb.Request
	err := fmt.Errorf("%s is a request of queue %s, but --queue says %s; leave one of them out", id, id.Queue, c.queue)
	if !c.queueFlag || c.queue == id.Queue {
		r, err = c.gateway.Get(ctx, &pb.GetRequest{Id: name})
		if code := rpc.Code(err); code != codes.NotFound && code != codes.PermissionDenied && code != codes.InvalidArgument {
			return r, err
		}
	}
	// A branch may look like an id, as issue/42 does.
	if r, otherErr := c.findByChange(ctx, name); otherErr == nil || errors.Is(otherErr, errAmbiguous) {
		return r, otherErr
	}
	return nil, err
}

var errAmbiguous = errors.New("give the id, or say which queue")

// findByChange returns the request for a branch or a pull request, if just one queue has any.
func (c *call) findByChange(ctx context.Context, name string) (*pb.Request, error) {
	queues, _, err := c.likelyQueues(ctx)
	if err != nil {
		return nil, err
	} else if len(queues) == 0 {
		queues = []*pb.Queue{{}}
	}
	var found []*pb.Request
	var ids, searched []string
	for _, q := range queues {
		r, err := c.gateway.Find(ctx, &pb.FindRequest{Queue: q.GetName(), Name: name})
		// A queue refuses the URL of another repository's pull request.
		if code := rpc.Code(err); len(queues) == 1 || err != nil && code != codes.NotFound && code != codes.InvalidArgument {
			return r, err
		}
		if searched = append(searched, q.GetName()); err == nil {
			found, ids = append(found, r), append(ids, fmt.Sprintf("%s (%s)", r.GetId(), r.GetStatus()))
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no request for %.300q in the queues %s", name, strings.Join(searched, ", "))
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%.300q could be %s; %w", name, strings.Join(ids, " or "), errAmbiguous)
	}
}

// id returns the id of the request that an argument names.
func (c *call) id(ctx context.Context, name string) (string, error) {
	r, err := c.request(ctx, name)
	return r.GetId(), err
}

// eachRequest calls do with the id of the request that each argument names. A failure does not
// stop the others. It returns the failure with the highest exit code, and prints the rest.
func (c *call) eachRequest(ctx context.Context, do func(id string) error) error {
	var failures []error
	var done []string
	for _, name := range c.args {
		id, err := c.id(ctx, name)
		if err == nil && !slices.Contains(done, id) {
			done, err = append(done, id), do(id)
		}
		if failures = append(failures, err); ctx.Err() != nil {
			break
		}
	}
	return c.worstOf(failures)
}

// worstOf returns the error with the highest exit code, and prints the others. Any may be nil.
func (c *call) worstOf(errs []error) error {
	for i := range errs {
		errs[i] = c.gateway.Translate(errs[i])
	}
	slices.SortStableFunc(errs, func(a, b error) int { return cmp.Compare(exit.Code(a), exit.Code(b)) })
	for _, err := range errs[:len(errs)-1] {
		if err != nil && err.Error() != "" {
			c.note("sq: %v", err)
		}
	}
	return errs[len(errs)-1]
}
