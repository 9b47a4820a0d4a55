package runway

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

// reportMerged reports that the forge has merged the request as tip, and whether that is what was
// built. The forge made commits of its own, so the ledger gets those in place of runway's.
func (p push) reportMerged(ctx context.Context, git merger.Merger, site *site, tip entity.SHA) error {
	base := entity.SHA(p.order.Base)
	expected, err := p.combineOrder(ctx, git)
	if err != nil {
		return err
	}
	built := expected.applied[0]
	ours, err := site.Source.History(ctx, built.Tip, base)
	if err != nil {
		return err
	}
	// The line has one more commit than a rebase can have made, which is then their parent.
	line, err := site.Source.Line(ctx, tip, len(ours)+1)
	if err != nil {
		return err
	}
	theirs, parent := pairCommits(ours, line, base)
	copies := slices.Clone(built.Copies)
	for i, c := range copies {
		if landed, paired := theirs[c.Landed]; paired {
			copies[i].Landed, copies[i].Added = landed, landed != parent
		}
	}

	result := &pb.MergeResult{Trunk: string(tip), Merged: []*pb.Merged{{Request: numberOf(p.order.Requests[0]), Tip: string(tip), Last: string(tip)}}}
	switch {
	case parent != base:
		result.Mismatch = &pb.Mismatch{Parent: string(parent), Detail: fmt.Sprintf("the forge merged it onto %s, and it was built on %s", parent.Short(), base.Short())}
	case line[0].Tree != built.Tree:
		result.Mismatch = &pb.Mismatch{Parent: string(parent), Detail: fmt.Sprintf("the forge made tree %s, and tree %s was built", line[0].Tree.Short(), built.Tree.Short())}
	}
	return p.report(ctx, result, copies...)
}

// pairCommits finds the forge's commit for each of those that runway made on base, and the commit
// that the forge put them on. Both lists are first-parent lines that start with the newest.
//
// A squash or merge is one commit. The commits of a rebase keep their authors and subjects, but
// a forge may drop an empty one. That is then paired with the commit that it would have followed.
func pairCommits(ours, line []sourcecontrol.Commit, base entity.SHA) (theirs map[entity.SHA]entity.SHA, parent entity.SHA) {
	theirs = map[entity.SHA]entity.SHA{}
	next := 0
	for i, commit := range ours {
		candidate := line[next]
		theirs[commit.ID] = candidate.ID
		alike := strings.EqualFold(candidate.Author, commit.Author) && candidate.Subject == commit.Subject
		// The newest commit is the forge's own work, whatever it looks like.
		lastChance := next == 0 && i == len(ours)-1
		if candidate.ID != base && next+1 < len(line) && (alike || lastChance) {
			next++
		}
	}
	return theirs, line[next].ID
}
