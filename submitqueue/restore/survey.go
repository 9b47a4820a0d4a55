package restore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/internal/combine"
	"github.com/submitqueue/submitqueue/submitqueue/internal/landing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// longestGap is how far back trunk is searched if the database knows none of its commits.
const longestGap = 10_000

// A survey is what git shows of one queue's time since the backup.
type survey struct {
	queue         string
	trunk, ticket entity.SHA
	// gap is trunk's first-parent commits after from, oldest first.
	from entity.SHA
	gap  []entity.SHA
	// highest is the highest number that a build is known to have had, or that the ticket names.
	highest int64
	// landed has the last commit of each pending request that landed.
	landed map[int64]entity.SHA
	// unknown has, for each request that git could not be asked about, the reason.
	unknown map[int64]string
}

func (s survey) endingOf(r entity.Request) entity.Progress {
	const restored = "the database was restored from a backup in which it was pending"
	if commit := s.landed[r.ID.Number]; commit != "" {
		return entity.Progress{Status: entity.Landed, Commit: commit}
	}
	reason := restored + ", and it has not landed; if it is still wanted, use sq retry"
	if r.Try {
		reason = restored
	}
	if why := s.unknown[r.ID.Number]; why != "" {
		reason = restored + ", and git cannot show whether it landed since: " + why
	}
	return entity.Progress{Status: entity.Cancelled, Reason: reason}
}

// A surveyor makes a survey. All that it writes is the ledger's entries for the gap,
// which are true whether or not the restore goes on.
type surveyor struct {
	Site
	survey
	state    storage.Queue
	repo     *gitrepo.Repo
	combiner *combine.Combiner
	// claimed has the submitted commits that are known to have landed with an earlier request.
	claimed map[entity.SHA]bool
}

func (site Site) survey(ctx context.Context, queue string) (survey, error) {
	s := &surveyor{Site: site, repo: site.Repos[queue], claimed: map[entity.SHA]bool{}}
	s.survey = survey{queue: queue, landed: map[int64]entity.SHA{}, unknown: map[int64]string{}}
	state, stateErr := site.Store.Orchestrator().Queue(ctx, queue)
	plan, planErr := site.Store.Orchestrator().Plan(ctx, queue)
	watched, err := site.Store.Stovepipe().Trunk(ctx, queue)
	if err := cmp.Or(stateErr, planErr, err); err != nil {
		return s.survey, err
	}
	s.state, s.highest = state, max(int64(plan.LastBuild), watched.LastBuild)
	if s.repo != nil {
		s.combiner = combine.New(s.repo)
		if err := s.readRemote(ctx); err != nil {
			return s.survey, err
		}
	}
	_, total, err := site.Store.Gateway().Position(ctx, entity.RequestID{Queue: queue})
	if err != nil {
		return s.survey, err
	}
	var done int64
	err = site.eachPending(ctx, queue, func(requests []entity.Request) error {
		if done += int64(len(requests)); site.Progress != nil {
			defer site.Progress(queue, done, int64(total))
		}
		return s.lookFor(ctx, requests)
	})
	return s.survey, err
}

// readRemote reads the ticket and finds the gap, which it enters in the ledger.
func (s *surveyor) readRemote(ctx context.Context) error {
	git := gitmerger.New(s.repo)
	remote, err := git.Observe(ctx)
	if err != nil {
		return err
	}
	if s.trunk, s.ticket = remote.Trunk, remote.Ticket; s.ticket != "" {
		ticket, err := git.ReadTicket(ctx, s.ticket)
		if err != nil {
			return err
		}
		s.highest = max(s.highest, ticket.Highest)
	}
	if s.from, err = s.lastKnown(ctx); err != nil {
		return err
	}
	history, err := gitsource.New(s.repo).History(ctx, s.trunk, s.from)
	if err != nil {
		return err
	}
	s.gap = wire.Map(history, func(c sourcecontrol.Commit) entity.SHA { return c.ID })
	slices.Reverse(s.gap)
	for ids := range slices.Chunk(s.gap, 1000) {
		commits, err := s.repo.ReadAll(ctx, ids)
		if err == nil {
			err = s.Store.Runway().AddCopies(ctx, s.queue, combine.Unrecorded(commits))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lastKnown returns the newest commit of trunk up to which the database accounts for every
// landing. The queue's own note of trunk will not do, since a server that ran on the restored
// database takes the lost landings for outside pushes.
func (s *surveyor) lastKnown(ctx context.Context) (entity.SHA, error) {
	push, err := s.Store.LastPush(ctx, s.queue)
	if err != nil {
		return "", err
	}
	known := []entity.SHA{s.state.LastRestore().To, s.state.Origin}
	if push.Number > s.state.LastRestore().LastPush {
		known = slices.Insert(known, 0, push.Batches[len(push.Batches)-1].Commit)
	}
	for _, commit := range slices.DeleteFunc(known, func(id entity.SHA) bool { return id == "" }) {
		if there, err := s.repo.Contains(ctx, s.trunk, commit); err != nil || there {
			return commit, err
		}
	}
	line, err := gitsource.New(s.repo).Line(ctx, s.trunk, longestGap+1)
	if err != nil {
		return "", err
	}
	return line[len(line)-1].ID, nil
}

// lookFor finds out which of some pending requests landed in the gap.
func (s *surveyor) lookFor(ctx context.Context, requests []entity.Request) error {
	if len(s.gap) > 0 {
		// This saves a round trip for each request. What it could not fetch is tried again below.
		_ = s.repo.Fetch(ctx, slices.Concat(wire.Map(requests, entity.Request.Heads)...)...)
	}
	for _, r := range requests {
		if r.Try {
			continue
		}
		if s.repo == nil {
			s.unknown[r.ID.Number] = "the config has no such queue that lands changes"
			continue
		}
		if here, _ := s.repo.Destination(); s.state.DestinationOf(r.Submission).Contradicts(here) {
			s.unknown[r.ID.Number] = "the queue now has another repo or branch"
			continue
		}
		if len(s.gap) == 0 {
			continue
		}
		err := s.enterIfLanded(ctx, r.Submission)
		if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
			s.unknown[r.ID.Number] = obstacle.Reason
		} else if err != nil {
			return err
		}
	}
	return nil
}

// enterIfLanded notes a request's last commit and enters its commits in the ledger, if it landed in the gap.
func (s *surveyor) enterIfLanded(ctx context.Context, r entity.Submission) error {
	copies, landed, err := s.combiner.FindLanded(ctx, s.trunk, r, landing.QueueLedger{Store: s.Store.Runway(), Queue: s.queue})
	if err != nil || !landed {
		return err
	}
	var entries []entity.Copy
	last := -1
	for _, change := range r.Changes {
		commits, err := s.repo.Range(ctx, s.from, change.Head)
		if errors.Is(err, entity.ErrLimit) || errors.Is(err, gitrepo.ErrUnrelated) {
			commits, err = []gitrepo.Commit{{ID: change.Head}}, nil
		}
		if err != nil {
			return err
		}
		for _, commit := range commits {
			at, err := s.placeInGap(ctx, cmp.Or(copies[commit.ID], commit.ID))
			if err != nil {
				return err
			}
			if last = max(last, at); at >= 0 && !s.claimed[commit.ID] {
				s.claimed[commit.ID] = true
				entries = append(entries, entity.Copy{Source: commit.ID, Landed: s.gap[at], Request: r.ID.Number, Ref: change.Ref, Added: true})
			}
		}
	}
	if last < 0 {
		return nil // it had landed before, and was submitted again
	}
	s.landed[r.ID.Number] = s.gap[last]
	return s.Store.Runway().AddCopies(ctx, s.queue, entries)
}

// placeInGap returns the index of the commit of the gap that brought a commit to trunk, or -1.
func (s *surveyor) placeInGap(ctx context.Context, commit entity.SHA) (int, error) {
	if at := slices.Index(s.gap, commit); at >= 0 {
		return at, nil
	}
	earlier, err := s.repo.Contains(ctx, s.from, commit)
	at := sort.Search(len(s.gap), func(i int) bool {
		there, failure := s.repo.Contains(ctx, s.gap[i], commit)
		err = cmp.Or(err, failure)
		return there
	})
	if earlier || at == len(s.gap) {
		return -1, err
	}
	return at, err
}
