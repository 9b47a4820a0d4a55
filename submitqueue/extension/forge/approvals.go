package forge

import (
	"context"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// BeforeMoving returns how the reviews of pull requests stand, by their numbers. The queue puts
// that in its ledger before it moves their heads.
func (t *Target) BeforeMoving(ctx context.Context, pulls []Pull) (map[int64]*entity.HeadMove, error) {
	moves := map[int64]*entity.HeadMove{}
	if len(pulls) == 0 {
		return moves, nil
	}
	trunk, err := t.Branch(ctx)
	if err != nil {
		return nil, err
	}
	rules, err := t.Rules(ctx, trunk)
	if err != nil {
		return nil, err
	}
	standings, err := t.Standings(ctx, rules, pulls)
	for _, pull := range pulls {
		s := standings[pull.Number]
		move := &entity.HeadMove{Reviewed: s.Reviewed == Met, Mergeable: s.Mergeable, Rules: rules.verdictDigest()}
		// An approval that did not count must not come back as one that does.
		mustBeFresh := rules.FreshApprovals || rules.DismissesStale && pull.Base != trunk
		for _, review := range s.Reviews {
			if review.Approves && review.Writer && (review.Head == pull.Head || !mustBeFresh) {
				move.Approvers = append(move.Approvers, review.By)
			}
		}
		moves[pull.Number] = move
	}
	return moves, err
}

// verdictDigest covers the rules that the forge's own verdicts answer for.
func (r Rules) verdictDigest() entity.Digest {
	return entity.DigestOf(slices.Concat([]string{fmt.Sprint(r.Approvals)}, r.ReviewRules, r.Others)...)
}

// Standings is the forge's, as they would be if the queue had never moved a head.
func (t *Target) Standings(ctx context.Context, rules Rules, pulls []Pull) (map[int64]Standing, error) {
	standings, err := t.Forge.Standings(ctx, rules, pulls)
	if err != nil || t.Ledger == nil {
		return standings, err
	}
	heads := make([]entity.SHA, len(pulls))
	for i, pull := range pulls {
		heads[i] = pull.Head
	}
	copies, err := t.Ledger.CopiesOf(ctx, heads)
	if err != nil {
		return nil, err
	}
	for _, pull := range pulls {
		for _, c := range copies {
			s, found := standings[pull.Number]
			if !found || c.Move == nil || c.Source != pull.Head || c.Ref != t.Change(pull.Number, pull.Head).Ref {
				continue
			}
			if s.Head == c.Landed {
				s.Head, s.Checks = c.Source, nil // The forge has yet to see that the head is back.
			}
			if s.Head == c.Source {
				if standings[pull.Number], err = t.undoMove(ctx, rules, s, c.Move); err != nil {
					return nil, err
				}
			}
		}
	}
	return standings, nil
}

// undoMove gives a standing back the approvals that a move has dismissed. It gives back the
// forge's verdicts too, if nothing else that they depend on has changed.
func (t *Target) undoMove(ctx context.Context, rules Rules, s Standing, move *entity.HeadMove) (Standing, error) {
	unchanged := move.Rules == rules.verdictDigest()
	for _, user := range move.Approvers {
		if slices.ContainsFunc(s.Reviews, func(r Review) bool { return r.By == user }) {
			continue
		}
		if !rules.DismissesStale {
			unchanged = false // A person has dismissed it.
			continue
		}
		access, err := t.Access(ctx, user)
		if err != nil {
			return s, err
		}
		s.Reviews = append(s.Reviews, Review{By: user, Writer: access == Write, Approves: true, Head: s.Head})
	}
	objects := func(r Review) bool {
		return r.Writer && !r.Approves || !r.Writer && slices.Contains(move.Approvers, r.By)
	}
	if unchanged && !slices.ContainsFunc(s.Reviews, objects) {
		if move.Reviewed {
			s.Reviewed = Met
		}
		s.Mergeable = s.Mergeable || move.Mergeable
	}
	return s, nil
}
