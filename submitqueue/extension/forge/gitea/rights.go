package gitea

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/landingprobe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// rights is a [landingprobe.Reader].
func (g *prober) rights(ctx context.Context, trunk probe.Trunk, rules forge.Rules) (r landingprobe.Rights, _ error) {
	branch, rule, err := g.readBranch(ctx, trunk.Branch)
	if err != nil {
		return r, err
	}
	add := func(applies bool, to *[]probe.Finding, f probe.Finding) {
		if applies {
			*to = append(*to, f)
		}
	}
	name := trunk.Branch
	add(!branch.UserCanPush, &r.Push, probe.Fail(g.login+" may not push to "+name, "put it on the rule's list of those who may push"))
	add(!branch.UserCanMerge, &r.Merge, probe.Fail(g.login+" may not merge into "+name, "put it on the rule's list of those who may merge"))
	allowed := map[entity.Strategy]bool{entity.Merge: g.repo.AllowMerge, entity.Rebase: g.repo.AllowRebase, entity.Squash: g.repo.AllowSquash}
	add(!allowed[g.strategy], &r.Merge, probe.Fail(fmt.Sprint("the repository does not allow the merge style ", g.strategy), "allow it in the settings for pull requests"))

	onlyQueue := "let only " + g.login + " merge into " + name + ", and let nobody else push to it"
	switch {
	case !branch.Protected:
		r.Others = append(r.Others, probe.Fail(name+" is not protected, so any writer can move it", onlyQueue))
	case rule == nil:
		r.Others = append(r.Others, probe.Warn("only an administrator of the repository can read who else may move "+name, onlyQueue))
		add(!trunk.Pusher.Signs, &r.Push, probe.Warn("only an administrator of the repository can read whether "+name+" requires signed commits",
			"if it does, set committer.signing_key and committer.email"))
	default:
		others := func(limited bool, logins, teams []string) bool {
			return !limited || len(teams) > 0 || slices.ContainsFunc(logins, func(login string) bool { return !strings.EqualFold(login, g.login) })
		}
		// A required status that only the queue sets keeps the merge button off too.
		needsQueue := len(rules.OtherChecks()) < len(rules.Checks)
		add(rule.EnablePush && (others(rule.EnablePushWhitelist, rule.PushWhitelistUsernames, rule.PushWhitelistTeams) || rule.PushWhitelistDeployKeys),
			&r.Others, probe.Fail("others may push to "+name, onlyQueue))
		add(rule.UnprotectedFilePatterns != "", &r.Others, probe.Fail("any writer may push some files to "+name, "clear the rule's unprotected file patterns"))
		add(!needsQueue && others(rule.EnableMergeWhitelist, rule.MergeWhitelistUsernames, rule.MergeWhitelistTeams),
			&r.Others, probe.Fail("others may merge into "+name, onlyQueue))
		add(rule.BlockOnOutdatedBranch, &r.Merge, probe.Fail("the rule refuses a pull request that is behind "+name,
			"turn that off, since the queue builds each pull request on trunk as it is"))
	}
	return r, nil
}
