package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/test/internal/promises"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

// settle waits until every service has finished its work.
func (f *fleet) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, gateway := range f.gateways {
		if err := promises.Await(ctx, gateway, queue); err != nil {
			return fmt.Errorf("the queue did not drain: %w", err)
		}
	}
	return persist(ctx, func(ctx context.Context) error {
		left, err := f.remote.Git(ctx, "for-each-ref", "--format=%(refname)", "refs/heads/"+entity.CandidatePrefix(queue)+"*")
		if err != nil || left != "" {
			return errors.Join(fmt.Errorf("candidate branches are left: %q", left), err)
		}
		behind, err := f.remote.Git(ctx, "rev-list", "--count", promoted+".."+rig.Trunk, "--")
		if err != nil || behind != "0" {
			return errors.Join(fmt.Errorf("stovepipe is %s commits behind trunk", behind), err)
		}
		return nil
	})
}

// judge prints how the requests ended, and fails on any broken promise.
func (f *fleet) judge(ctx context.Context) error {
	var violations []promises.Violation
	var endings *tally
	// A connection that the last fault broke may still be found in a pool.
	err := persist(ctx, func(ctx context.Context) (err error) {
		if endings, err = f.endings(ctx); err != nil {
			return err
		}
		violations, err = f.witness.Check(ctx, f.gateways[0])
		return err
	})
	if err != nil {
		return err
	}
	fmt.Printf("requests: %s\nbroken promises, stuck requests and dead letters: %d\n", endings, len(violations))
	for _, v := range violations {
		err = errors.Join(err, errors.New(v.String()))
	}
	return err
}

func (f *fleet) endings(ctx context.Context) (*tally, error) {
	requests, err := f.list(ctx, &pb.ListRequest{All: true})
	endings := &tally{}
	for _, r := range requests {
		endings.count(r.Status, 1)
	}
	return endings, err
}

// list returns every page of a listing.
func (f *fleet) list(ctx context.Context, call *pb.ListRequest) (requests []*pb.Request, _ error) {
	for {
		page, err := f.gateways[0].List(ctx, call)
		if err != nil {
			return nil, err
		}
		requests = append(requests, page.Requests...)
		if call.PageToken = page.NextPageToken; call.PageToken == "" {
			return requests, nil
		}
	}
}

var crash = regexp.MustCompile(`(?m)^panic: .*|^fatal error: .*|.*panicked.*|.*DATA RACE.*`)

// checkLogs looks for the crashes that a retry or a restart has covered up.
func (f *fleet) checkLogs() (err error) {
	takeovers := 0
	for _, n := range f.nodes {
		log, readErr := os.ReadFile(n.Log())
		err = errors.Join(err, readErr)
		takeovers += strings.Count(string(log), "another consumer took the message over")
		if line := crash.Find(log); line != nil {
			err = errors.Join(err, fmt.Errorf("%s: %s", n.name, line))
		}
		if !n.Running() {
			err = errors.Join(err, fmt.Errorf("%s died by itself", n.name))
		}
	}
	fmt.Printf("leases that a living process lost to another: %d\n", takeovers)
	return err
}
