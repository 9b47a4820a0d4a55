package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// A testHistory is what is known of one queue's flaky and quarantined tests.
type testHistory struct {
	quarantines []entity.Quarantine
	// records has those of the orchestrator and of stovepipe, so up to two for a test.
	records map[entity.TestName][]entity.TestRecord
}

func (s *server) testHistory(ctx context.Context, name string) (testHistory, error) {
	queue, err := s.queue(ctx, name)
	if err != nil {
		return testHistory{}, err
	}
	quarantines, quarantinesErr := s.requests.Quarantined(ctx, queue.Name)
	beforeLanding, beforeErr := s.Storage.Orchestrator().TestRecords(ctx, queue.Name)
	afterLanding, afterErr := s.Storage.Stovepipe().TestRecords(ctx, queue.Name)
	h := testHistory{quarantines, map[entity.TestName][]entity.TestRecord{}}
	for _, record := range slices.Concat(beforeLanding, afterLanding) {
		h.records[record.Test] = append(h.records[record.Test], record)
	}
	return h, cmp.Or(quarantinesErr, beforeErr, afterErr)
}

// showQuarantine gives a test that both services run the shorter of its two streaks.
func (h testHistory) showQuarantine(q entity.Quarantine) *pb.Quarantine {
	var streaks []int
	for _, record := range h.records[q.Test] {
		if record.QuarantinedAt.Equal(q.Since) {
			streaks = append(streaks, record.Streak)
		}
	}
	m := &pb.Quarantine{Test: string(q.Test), By: q.By, Reason: q.Reason, Since: wire.Time(q.Since)}
	if len(streaks) > 0 {
		m.Streak = int32(slices.Min(streaks))
		m.Steady = m.Streak >= entity.SteadyAfter
	}
	return m
}

func (s *server) ListFlakes(ctx context.Context, call *pb.ListFlakesRequest) (_ *pb.ListFlakesResponse, err error) {
	defer wire.AsStatus(&err)
	h, err := s.testHistory(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	var tests []*pb.FlakyTest
	for name, records := range h.records {
		last := slices.MaxFunc(records, func(a, b entity.TestRecord) int { return a.LastFlake.Compare(b.LastFlake) })
		test := &pb.FlakyTest{Test: string(name), LastFlakeAt: wire.Time(last.LastFlake), Message: wire.Text(last.Message)}
		var waiting, ciTime time.Duration
		for _, record := range records {
			test.Flakes, waiting, ciTime = test.Flakes+int32(record.Flakes), waiting+record.Waiting, ciTime+record.CITime
		}
		test.WaitingSeconds, test.CiSeconds = float64(waiting.Milliseconds())/1000, float64(ciTime.Milliseconds())/1000
		if i := indexOfTest(h.quarantines, name); i >= 0 {
			test.Quarantine = h.showQuarantine(h.quarantines[i])
		}
		if slices.ContainsFunc(records, entity.TestRecord.Flaky) {
			tests = append(tests, test)
		}
	}
	slices.SortFunc(tests, func(a, b *pb.FlakyTest) int {
		return cmp.Or(cmp.Compare(b.WaitingSeconds+b.CiSeconds, a.WaitingSeconds+a.CiSeconds), cmp.Compare(b.Flakes, a.Flakes), cmp.Compare(a.Test, b.Test))
	})
	return &pb.ListFlakesResponse{Tests: tests}, nil
}

func (s *server) ListQuarantine(ctx context.Context, call *pb.ListQuarantineRequest) (_ *pb.ListQuarantineResponse, err error) {
	defer wire.AsStatus(&err)
	h, err := s.testHistory(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	return &pb.ListQuarantineResponse{Tests: wire.Map(h.quarantines, h.showQuarantine)}, nil
}

func (s *server) AddQuarantine(ctx context.Context, call *pb.AddQuarantineRequest) (_ *pb.Quarantine, err error) {
	defer wire.AsStatus(&err)
	return s.editQuarantine(ctx, call, entity.ActionQuarantine, func(ctx context.Context, queue string, asked entity.Quarantine, all []entity.Quarantine) (entity.Quarantine, error) {
		switch i := indexOfTest(all, asked.Test); {
		case i >= 0 && asked.Reason == "":
			return all[i], nil
		case i >= 0:
			asked.Since = all[i].Since
		case len(all) >= entity.MaxQuarantined:
			return asked, entity.Errorf(entity.ErrLimit, "queue %s has %d tests in quarantine, which is the limit; fix or delete some", queue, len(all))
		}
		return asked, s.requests.SaveQuarantine(ctx, queue, asked)
	})
}

func (s *server) RemoveQuarantine(ctx context.Context, call *pb.RemoveQuarantineRequest) (_ *pb.Quarantine, err error) {
	defer wire.AsStatus(&err)
	return s.editQuarantine(ctx, call, entity.ActionUnquarantine, func(ctx context.Context, queue string, asked entity.Quarantine, all []entity.Quarantine) (entity.Quarantine, error) {
		i := indexOfTest(all, asked.Test)
		if i < 0 {
			return asked, entity.Errorf(entity.ErrNotFound, "%s is not in quarantine; sq quarantine list shows the tests that are", asked.Test)
		}
		return all[i], s.requests.DeleteQuarantine(ctx, queue, asked.Test)
	})
}

// A quarantineCall asks to begin or to end a quarantine.
type quarantineCall interface {
	GetQueue() string
	GetTest() string
	GetReason() string
	GetActor() string
}

// A quarantineEdit is given what was asked for and the queue's quarantines, under the queue's
// lock. It returns the quarantine that it began or ended.
type quarantineEdit func(ctx context.Context, queue string, asked entity.Quarantine, all []entity.Quarantine) (entity.Quarantine, error)

// maxQuarantineReason bounds the list, which is read for each build.
const maxQuarantineReason = 1 << 10

func (s *server) editQuarantine(ctx context.Context, call quarantineCall, kind entity.ActionKind, edit quarantineEdit) (*pb.Quarantine, error) {
	queue, queueErr := s.queue(ctx, call.GetQueue())
	by, actorErr := actor(ctx, call.GetActor())
	asked := entity.Quarantine{Test: entity.NewTestName(call.GetTest()), By: by, Reason: call.GetReason()}
	switch err := cmp.Or(queueErr, actorErr, checkText("the test's name", call.GetTest())); {
	case err != nil:
		return nil, err
	case asked.Test == "":
		return nil, entity.Errorf(entity.ErrInvalid, "name a test, as <classname>.<name>; sq flakes lists the flaky ones")
	case len(asked.Reason) > maxQuarantineReason:
		return nil, entity.Errorf(entity.ErrInvalid, "the reason is %d bytes long; the limit is %d", len(asked.Reason), maxQuarantineReason)
	}
	var edited entity.Quarantine
	var history testHistory
	action := entity.Action{Queue: queue.Name, Kind: kind, Subject: string(asked.Test), Detail: asked.Reason, By: by}
	err := s.recorded(ctx, action, func(ctx context.Context) error {
		log, err := s.requests.Lock(ctx, queue.Name)
		if err == nil {
			history, err = s.testHistory(ctx, queue.Name)
		}
		if err == nil {
			asked.Since = log.Now
			edited, err = edit(ctx, queue.Name, asked, history.quarantines)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return history.showQuarantine(edited), nil
}

func indexOfTest(quarantines []entity.Quarantine, name entity.TestName) int {
	return slices.IndexFunc(quarantines, func(q entity.Quarantine) bool { return q.Test == name })
}
