package console

import (
	"context"
	"net/url"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const shownFlakes = 100

type flakesData struct {
	Queue       string
	Flakes      []*pb.FlakyTest
	MoreFlakes  int
	Quarantined []*pb.Quarantine
	SteadyAfter int
}

func (c *console) flakesPage(ctx context.Context, at visit) (page, error) {
	flakes, err := c.gateway.ListFlakes(ctx, &pb.ListFlakesRequest{Queue: at.queue})
	if err != nil {
		return page{}, err
	}
	quarantine, err := c.gateway.ListQuarantine(ctx, &pb.ListQuarantineRequest{Queue: at.queue})
	if err != nil {
		return page{}, err
	}
	shown := flakes.Tests[:min(len(flakes.Tests), shownFlakes)]
	return page{Title: "Flaky tests · " + at.queue, template: "flakes", Data: flakesData{
		Queue: at.queue, Flakes: shown, MoreFlakes: len(flakes.Tests) - len(shown), Quarantined: quarantine.Tests, SteadyAfter: entity.SteadyAfter,
	}}, nil
}

func (c *console) addQuarantine(ctx context.Context, form url.Values) (outcome, error) {
	_, err := c.gateway.AddQuarantine(ctx, &pb.AddQuarantineRequest{Queue: form.Get("queue"), Test: form.Get("test"), Reason: form.Get("reason"), Actor: anonymous})
	return outcome{link("/flakes/", form.Get("queue")), "The test is in quarantine."}, err
}

func (c *console) removeQuarantine(ctx context.Context, form url.Values) (outcome, error) {
	_, err := c.gateway.RemoveQuarantine(ctx, &pb.RemoveQuarantineRequest{Queue: form.Get("queue"), Test: form.Get("test"), Actor: anonymous})
	return outcome{link("/flakes/", form.Get("queue")), "The test is out of quarantine."}, err
}
