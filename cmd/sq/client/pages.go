package client

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

const pageSize = 1000

// Requests returns a queue's active requests, or all of them, oldest first. With an author, it
// returns only that person's.
func (c *Client) Requests(ctx context.Context, queue string, all bool, author string) ([]*pb.Request, error) {
	return collect(func(token string) ([]*pb.Request, string, error) {
		page, err := c.List(ctx, &pb.ListRequest{Queue: queue, All: all, Author: author, PageSize: pageSize, PageToken: token})
		return page.GetRequests(), page.GetNextPageToken(), err
	})
}

// Builds returns a queue's builds, oldest first.
func (c *Client) Builds(ctx context.Context, queue string) ([]*pb.Build, error) {
	return collect(func(token string) ([]*pb.Build, string, error) {
		page, err := c.ListBuilds(ctx, &pb.ListBuildsRequest{Queue: queue, PageSize: pageSize, PageToken: token})
		return page.GetBuilds(), page.GetNextPageToken(), err
	})
}

// DeadLetters returns every dead letter.
func (c *Client) DeadLetters(ctx context.Context) ([]*pb.DeadLetter, error) {
	return collect(func(token string) ([]*pb.DeadLetter, string, error) {
		page, err := c.ListDeadLetters(ctx, &pb.ListDeadLettersRequest{PageSize: pageSize, PageToken: token})
		return page.GetDeadLetters(), page.GetNextPageToken(), err
	})
}

func collect[T any](page func(token string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	for token := ""; ; {
		items, next, err := page(token)
		if err != nil {
			return nil, err
		}
		if all, token = append(all, items...), next; token == "" {
			return all, nil
		}
	}
}
