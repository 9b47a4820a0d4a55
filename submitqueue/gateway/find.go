package gateway

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/internal/routing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// Find reads only the log, so it works for a branch that has since been deleted. It never
// answers with a request of another queue, so the call's queue is all that a host need check.
func (s *server) Find(ctx context.Context, call *pb.FindRequest) (_ *pb.Request, err error) {
	defer wire.AsStatus(&err)
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	name, err := s.storedName(queue.Name, call.Name)
	if err != nil {
		return nil, err
	}
	active, err := s.requests.Search(ctx, queue.Name, storage.Query{Named: name, Statuses: routing.Pending, Limit: entity.MaxChanges})
	if err != nil {
		return nil, err
	}
	if active = slices.DeleteFunc(active, func(r entity.Request) bool { return r.Try }); len(active) > 0 {
		// One that ends in the change comes before a stack that only includes it.
		endsInIt := func(r entity.Request) bool {
			top := r.Changes[len(r.Changes)-1]
			return top.Name == name || top.Branch == name
		}
		return s.holdsOn(ctx, queue.Name).show(active[max(0, slices.IndexFunc(active, endsInIt))]), nil
	}
	newest, err := s.requests.Search(ctx, queue.Name, storage.Query{Named: name, Limit: 1})
	if err != nil {
		return nil, err
	} else if len(newest) == 0 {
		return nil, entity.Errorf(entity.ErrNotFound, "queue %s has no request for %.300q", queue.Name, call.Name)
	}
	return s.holdsOn(ctx, queue.Name).show(newest[0]), nil
}

// storedName returns the name that a change has in a request, given any of the ways to write it.
func (s *server) storedName(queue, name string) (string, error) {
	if strings.TrimPrefix(name, gitrepo.Heads) == "" {
		return "", entity.Errorf(entity.ErrInvalid, "name a request, a branch or a pull request")
	}
	if branch, ok := strings.CutPrefix(name, gitrepo.Heads); ok {
		return branch, nil
	}
	if s.Forge != nil {
		target, err := s.Forge.For(forge.Config{QueueName: queue})
		if err != nil {
			return "", err
		}
		if target != nil {
			if number, _, err := target.Parse(name); err != nil || number != 0 {
				return target.Change(number, "").Name, err
			}
		}
	}
	// The page of a revision ends in its name.
	if u, err := url.Parse(name); err == nil && strings.HasPrefix(u.Scheme, "http") && revisionName.MatchString(path.Base(u.Path)) {
		return path.Base(u.Path), nil
	}
	return name, nil
}

var revisionName = regexp.MustCompile(`^D\d+$`)
