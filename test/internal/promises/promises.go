// Package promises checks the queue's five promises from the outside.
//
// A [Witness] believes git, the records that builds write of themselves, and what
// the driver of a test says it has done. What the queue says through its API is
// the thing on trial, and its tables are never read.
package promises

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Promise is one of the five.
type Promise string

// The promises.
const (
	Green     Promise = "Green"
	Exact     Promise = "Exact"
	Fair      Promise = "Fair"
	True      Promise = "True"
	Explained Promise = "Explained"
)

// A Violation is one breach of a promise.
type Violation struct {
	Promise Promise
	Text    string
}

func (v Violation) String() string { return string(v.Promise) + ": " + v.Text }

// Config says what to watch.
type Config struct {
	Queue string
	// Remote is the path of the bare repository. A move of Trunk by "git push" is
	// taken for the queue's, so the driver makes its own with "git update-ref".
	Remote string
	Trunk  string
	// NoBuildRecords is for a queue whose builds keep no record, or whose analyzer
	// lets it land a tree that was never built whole. Only the queue's own audit
	// then vouches for what was pushed.
	NoBuildRecords bool
	// NoControls is for a queue with "retries: 0", which rejects at the first failure.
	NoControls bool
}

// A Submission is the truth about a request, which only the driver knows. Each of
// its commits has a subject line of its own and an effect that no other has, which
// only a revert undoes. The request has no message.
type Submission struct {
	// Commits are all that it would bring to trunk, oldest first. They include those
	// of any request that it is stacked on.
	Commits []entity.SHA
	// Inherited is how many of the first Commits it only has from another branch, and
	// need not bring back if they landed and were reverted.
	Inherited int
	// Bad is set if every build of it fails.
	Bad bool
	// Rivals are the commits that it conflicts with. It may be rejected once one of
	// them is on trunk.
	Rivals []entity.SHA
	// Reverts is set in place of Commits on a request that the queue makes to revert
	// these commits of trunk, oldest first.
	Reverts []entity.SHA
	// Since is a moment just before it was submitted. A driver that reverts must set it,
	// and call [Witness.Ended].
	Since Moment
}

// A Witness gathers the evidence on one queue. It is safe for concurrent use.
type Witness struct {
	config Config
	// start is where trunk was when the watch began.
	start entity.SHA

	mu               sync.Mutex
	submissions      map[string]Submission
	verdicts         map[string]string
	endings          map[string]Moment
	reconfigurations []reconfiguration
}

// Watch has the remote keep every value of trunk from now on.
func Watch(c Config) (*Witness, error) {
	w := &Witness{config: c, submissions: map[string]Submission{}, verdicts: map[string]string{}, endings: map[string]Moment{}}
	if err := os.MkdirAll(filepath.Dir(w.reflog()), 0o755); err != nil {
		return nil, err
	}
	// Git adds to a reflog that exists, even in a bare repository.
	for _, path := range []string{w.reflog(), w.buildRecords()} {
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			return nil, err
		}
	}
	var err error
	w.start, err = w.head(context.Background())
	return w, err
}

// Accepted notes that the queue has taken a submission under this id. A driver that
// notes any must note all, since a commit that none accounts for is then a violation.
// For one that notes none, Exact and Fair are not checked.
func (w *Witness) Accepted(id string, s Submission) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.submissions[id] = s
}

// Cancelled notes that the driver has withdrawn a request, and the verdict if it got one.
func (w *Witness) Cancelled(id, verdict string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.verdicts[id] != verdictCancelled {
		w.verdicts[id] = verdict
	}
}

const verdictCancelled = "cancelled"

// Ended notes that the driver has seen a request end, so that nothing which happens to
// trunk from now on can justify that ending.
func (w *Witness) Ended(id string) error {
	now, err := w.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, seen := w.endings[id]; !seen && err == nil {
		w.endings[id] = now
	}
	return err
}

// A trial is all the evidence at one moment, and the findings so far.
type trial struct {
	config           Config
	submissions      map[string]Submission
	verdicts         map[string]string
	endings          map[string]Moment
	reconfigurations []reconfiguration
	builds           []build
	*history
	*testimony
	violations []Violation
}

func (t *trial) object(p Promise, format string, args ...any) {
	t.violations = append(t.violations, Violation{p, fmt.Sprintf(format, args...)})
}

// Check returns every breach that the evidence shows. Call it when nothing moves any
// more, as after [Await]: a request that has not ended counts as stuck. An error
// means that the evidence could not be gathered.
func (w *Witness) Check(ctx context.Context, gateway Gateway) (_ []Violation, err error) {
	w.mu.Lock()
	t := &trial{
		config: w.config, submissions: maps.Clone(w.submissions), verdicts: maps.Clone(w.verdicts),
		endings: maps.Clone(w.endings), reconfigurations: slices.Clone(w.reconfigurations),
	}
	w.mu.Unlock()
	if t.testimony, err = question(ctx, gateway, w.config.Queue); err != nil {
		return nil, fmt.Errorf("ask the gateway: %w", err)
	}
	if t.history, err = w.readHistory(ctx, t.submissions); err != nil {
		return nil, fmt.Errorf("read the remote: %w", err)
	}
	if t.builds, err = w.readBuilds(); err != nil {
		return nil, fmt.Errorf("read the builds' records: %w", err)
	}
	t.checkGreen()
	t.checkExact()
	t.checkFair()
	t.checkControls()
	t.checkTrue()
	t.checkExplained()
	return t.violations, nil
}
