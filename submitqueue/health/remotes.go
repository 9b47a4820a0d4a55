package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A remote's answer serves this long, so that asking for health often costs the remote little.
	answerLife, failureLife = 30 * time.Second, 5 * time.Second
	remoteTimeout           = 30 * time.Second
	remotesAtOnce           = 8
)

var remoteLimits = limits{0, time.Minute}

// A Remote is the repository of a queue.
type Remote struct {
	Queue string
	// Ask asks it where trunk is.
	Ask func(context.Context) error
}

// remoteState is how a queue's remote has been answering.
type remoteState struct {
	queue string
	// answeredAt is zero until the first question has ended.
	answeredAt time.Time
	err        error
	// failingSince is when the first of the present run of failures ended.
	failingSince time.Time
}

func (s remoteState) current() bool {
	life := answerLife
	if s.err != nil {
		life = failureLife
	}
	return time.Since(s.answeredAt) < life
}

// A remoteAsker asks the remotes in the background, since one may be slower than a call
// for health can wait. Its zero value is ready to use.
type remoteAsker struct {
	mu     sync.Mutex
	states map[string]remoteState
	// asking has the questions under way, by queue.
	asking map[string]question
	turns  chan struct{}
}

type question struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// refresh asks each remote whose last answer is old, waits for the answers until ctx
// ends, and returns what is known then.
func (a *remoteAsker) refresh(ctx context.Context, remotes []Remote) []remoteState {
	for _, q := range a.begin(ctx, remotes) {
		select {
		case <-q.done:
		case <-ctx.Done():
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	states := make([]remoteState, len(remotes))
	for i, r := range remotes {
		states[i] = a.states[r.Queue]
		states[i].queue = r.Queue
	}
	return states
}

// begin starts the questions that are due, and returns all that are under way.
func (a *remoteAsker) begin(ctx context.Context, remotes []Remote) []question {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.states == nil {
		a.states, a.asking, a.turns = map[string]remoteState{}, map[string]question{}, make(chan struct{}, remotesAtOnce)
	}
	for _, r := range remotes {
		if _, asked := a.asking[r.Queue]; asked || a.states[r.Queue].current() {
			continue
		}
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		q := question{cancel, make(chan struct{})}
		a.asking[r.Queue] = q
		go func() {
			defer close(q.done)
			defer cancel()
			a.record(r.Queue, a.ask(ctx, r))
		}()
	}
	return slices.Collect(maps.Values(a.asking))
}

func (a *remoteAsker) ask(ctx context.Context, r Remote) error {
	a.turns <- struct{}{}
	defer func() { <-a.turns }()
	ctx, cancel := context.WithTimeoutCause(ctx, remoteTimeout, errors.New("no answer within "+formatDuration(remoteTimeout)))
	defer cancel()
	return r.Ask(ctx)
}

func (a *remoteAsker) record(queue string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.states[queue]
	if s.answeredAt = time.Now(); s.err == nil {
		s.failingSince = s.answeredAt
	}
	s.err = err
	a.states[queue] = s
	delete(a.asking, queue)
}

// stop ends the questions that are under way, and waits for them.
func (a *remoteAsker) stop() {
	a.mu.Lock()
	asking := maps.Clone(a.asking)
	a.mu.Unlock()
	for _, q := range asking {
		q.cancel()
	}
	for _, q := range asking {
		<-q.done
	}
}

func (f fleet) remoteAnswers() finding {
	var found []finding
	for _, s := range f.remotes {
		switch {
		case s.answeredAt.IsZero():
			found = append(found, finding{verdict: watch, reason: fmt.Sprintf("the remote of %s has not answered yet", s.queue)})
		case s.err != nil:
			cause := oneLine(s.err.Error())
			found = append(found, finding{
				verdict: remoteLimits.judge(s.answeredAt.Sub(s.failingSince)), follows: f.upstreamBehind(cause),
				reason: fmt.Sprintf("the gateway cannot read the trunk of %s from its remote: %s", s.queue, cause),
			})
		}
	}
	return worst(found, "each queue's trunk can be read")
}

// remoteBehind returns the check of the remotes if the queue's remote is failing, and a stage's
// last error is of the same kind. Otherwise it returns "".
func (f fleet) remoteBehind(queue, lastError string) string {
	for _, s := range f.remotes {
		if s.queue != queue || s.err == nil {
			continue
		}
		// What follows the colon differs from one git command to another.
		if kind, _, _ := strings.Cut(oneLine(s.err.Error()), ": "); strings.Contains(lastError, kind) {
			return checkRemote
		}
	}
	return ""
}
