// Package landingprobe is sq doctor's check that a queue's way of landing fits the
// repository's rules. A forge says only what its rules allow the queue's account to do.
package landingprobe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
)

// Rights lists what stands in each way of landing, as findings with their mends. A failure is
// an obstacle, and a warning is something that the forge does not show. An empty list means
// that the forge has looked, and found nothing.
type Rights struct {
	// Push is what keeps the queue's account from pushing to trunk, and Merge is what keeps it
	// from merging a pull request that meets the rules.
	Push, Merge []probe.Finding
	// Others is what lets other people move trunk, whether by a push or by the merge button.
	Others []probe.Finding
}

// A Reader reads the rights of the queue's account, given the rules of trunk.
type Reader func(context.Context, probe.Trunk, forge.Rules) (Rights, error)

// New returns the probe. It is skipped if one of the probes in needs has failed.
func New(site forge.Forge, queue queueconfig.Queue, read Reader, needs ...string) probe.Probe {
	run := func(ctx context.Context, trunk probe.Trunk) probe.Finding {
		rules, err := site.Rules(ctx, trunk.Branch)
		if err != nil {
			return probe.Fail(fmt.Sprintf("the rules of %s cannot be read, so nothing will land: %v", trunk.Branch, err),
				"let the queue's account read them, or try again")
		}
		rights, err := read(ctx, trunk, rules)
		if err != nil {
			return probe.Fail(fmt.Sprintf("cannot tell who may move %s: %v", trunk.Branch, err), "try again")
		}
		return judge(queue, trunk, rules, rights)
	}
	return probe.Probe{Name: "branch protection", Needs: append(slices.Clip(needs), probe.GitRead), Run: run}
}

func judge(queue queueconfig.Queue, trunk probe.Trunk, rules forge.Rules, rights Rights) probe.Finding {
	if slices.Contains(rules.Forbidden, queue.Strategy) {
		return probe.Fail(fmt.Sprintf("the rules of %s forbid the strategy %s", trunk.Branch, queue.Strategy), adviseStrategy(rules))
	}
	verdicts := map[entity.LandingMethod]probe.Finding{
		entity.ByPush:  combine(append(pushObstacles(trunk, rules), rights.Push...)),
		entity.ByForge: combine(slices.Concat(rights.Merge, rights.Others)),
	}
	own, other := entity.ByPush, entity.ByForge
	if queue.Landing == entity.ByForge {
		own, other = other, own
	}
	switch found := verdicts[own]; {
	case found.Status == probe.StatusWarn:
		return probe.Warn(fmt.Sprintf("cannot be sure that landing: %s fits: %s", own, found.Detail), found.Mend)
	case found.Status == probe.StatusFail:
		if verdicts[other].Status != probe.StatusFail {
			found.Mend += fmt.Sprintf("; or set landing: %s, to which no obstacle is known", other)
		}
		return probe.Fail(fmt.Sprintf("landing: %s does not fit: %s", own, found.Detail), found.Mend)
	case rules.Locked:
		return probe.Warn(trunk.Branch+" is locked, so nothing lands", "unlock it")
	}
	return probe.OK("landing: %s fits; %s", own, describe(trunk.Branch, rules))
}

func adviseStrategy(rules forge.Rules) string {
	for _, s := range []entity.Strategy{entity.Squash, entity.Rebase, entity.Merge} {
		if !slices.Contains(rules.Forbidden, s) {
			return fmt.Sprintf("set strategy: %s", s)
		}
	}
	return "change the rules so that they allow one of rebase, squash and merge"
}

// pushObstacles are those that follow from the rules on any forge.
func pushObstacles(trunk probe.Trunk, rules forge.Rules) (found []probe.Finding) {
	switch {
	case !rules.Signatures:
	case trunk.Pusher.Signs:
		found = append(found, probe.Warn(trunk.Branch+" requires signed commits, and only a landing shows whether the forge knows the queue's key",
			"see that the key is registered to an account that has the verified address "+trunk.Pusher.Email))
	default:
		found = append(found, probe.Fail(trunk.Branch+" requires signed commits, and the queue signs none",
			"set committer.signing_key and committer.email to a key and an address of one account on the forge"))
	}
	if rules.Protected && !trunk.Pusher.IsForgeAccount {
		found = append(found, probe.Warn("git does not push with the forge's credential, so its rights on "+trunk.Branch+" are not known",
			"write repo as an HTTPS URL with no user, or see that git's account may push to "+trunk.Branch))
	}
	return found
}

// combine makes one finding of all the failures, or of all the warnings if there is no failure.
func combine(found []probe.Finding) probe.Finding {
	for _, status := range []probe.Status{probe.StatusFail, probe.StatusWarn} {
		var details, mends []string
		for _, f := range found {
			if f.Status != status {
				continue
			}
			if !slices.Contains(details, f.Detail) {
				details = append(details, f.Detail)
			}
			if !slices.Contains(mends, f.Mend) {
				mends = append(mends, f.Mend)
			}
		}
		if len(details) > 0 {
			return probe.Finding{Status: status, Detail: strings.Join(details, "; "), Mend: strings.Join(mends, "; ")}
		}
	}
	return probe.Finding{Status: probe.StatusOK}
}

// describe says what the rules make a pull request wait for.
func describe(branch string, rules forge.Rules) string {
	var needs []string
	switch {
	case rules.Approvals == 1:
		needs = append(needs, "1 approval")
	case rules.Approvals > 1:
		needs = append(needs, fmt.Sprint(rules.Approvals, " approvals"))
	}
	if needs = append(needs, rules.ReviewRules...); rules.ResolvedThreads {
		needs = append(needs, "resolved threads")
	}
	for _, check := range rules.Checks {
		needs = append(needs, fmt.Sprintf("the check %q", check.Name))
	}
	if needs = append(needs, rules.Others...); len(needs) == 0 {
		return "the rules of " + branch + " ask for no review or check"
	}
	return "the rules of " + branch + " ask for " + strings.Join(needs, ", ")
}
