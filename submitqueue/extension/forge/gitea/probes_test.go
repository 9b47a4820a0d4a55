package gitea_test

import (
	"slices"
	"testing"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/giteatest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestProbesFollowARepositoryAsItIsSetUp(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		queue, scopes := queueconfig.Default("main"), giteatest.Scopes
		trunk := probe.Trunk{Branch: gittest.Trunk, Pusher: probe.Pusher{IsForgeAccount: true}}
		finds := func(name string, status probe.Status, words string) {
			t.Helper()
			probes := d.ForgeWithScopes(scopes...).Probes(queue)
			found := probes[0].Run(t.Context(), trunk)
			if i := slices.IndexFunc(probes, func(p probe.Probe) bool { return p.Name == name }); i != 0 {
				require.Equal(t, probe.StatusOK, found.Status, found)
				found = probes[i].Run(t.Context(), trunk)
			}
			assert.Equal(t, status, found.Status, found)
			assert.Contains(t, found.Detail+"; "+found.Mend, words)
		}
		editRule := func(edit sdk.EditBranchProtectionOption) {
			_, _, err := d.As(forgetest.Owner).EditBranchProtection(d.Owner, d.Name, gittest.Trunk, edit)
			require.NoError(t, err)
		}

		for lacking, name := range []string{"gitea permissions", "gitea permissions", "gitea credentials"} {
			scopes = slices.Clone(giteatest.Scopes)
			scopes[lacking] = []sdk.AccessTokenScope{"read:repository", "read:issue", "read:misc"}[lacking]
			finds(name, probe.StatusFail, "make a token with the scopes")
		}
		scopes = giteatest.Scopes
		finds("gitea permissions", probe.StatusOK, "may write")
		finds("label", probe.StatusOK, `"land"`)
		finds("branch protection", probe.StatusOK, "landing: push fits")

		finds("manual merges", probe.StatusWarn, "it takes an open pull request")
		pull := d.Open(forgetest.Proposal{Branch: "pull"})
		finds("manual merges", probe.StatusOK, "will be marked as merged")
		d.AllowManualMerges(false)
		finds("manual merges", probe.StatusFail, "does not allow manual merges")
		assert.False(t, pull.State().Closed)

		queue.Landing = entity.ByForge
		finds("branch protection", probe.StatusFail, "is not protected")
		d.Protect(forgetest.Protection{Approvals: 1})
		finds("branch protection", probe.StatusWarn, "who else may move main")
		queue.Landing = entity.ByPush
		finds("branch protection", probe.StatusWarn, "whether main requires signed commits")
		finds("webhook", probe.StatusWarn, "only an administrator")
		d.AddTeamOfReaders(forgetest.Outsider)
		finds("gitea permissions", probe.StatusFail, "make the queue's account an administrator")

		d.GrantQueue(sdk.AccessModeAdmin)
		finds("gitea permissions", probe.StatusOK, "may write")
		finds("branch protection", probe.StatusOK, "ask for 1 approval")
		finds("webhook", probe.StatusWarn, "has no webhook")
		d.Webhook(pull.URL()) // Any address of the test's own will do.
		finds("webhook", probe.StatusOK, "is active")
		d.Webhook("")

		queue.Landing = entity.ByForge
		finds("branch protection", probe.StatusFail, "others may merge")
		d.Protect(forgetest.Protection{Checks: []string{"submitqueue"}, Signatures: true})
		finds("branch protection", probe.StatusOK, "landing: forge fits")
		queue.Landing = entity.ByPush
		finds("branch protection", probe.StatusFail, "requires signed commits")

		onlyOwner := []string{d.Login(forgetest.Owner)}
		editRule(sdk.EditBranchProtectionOption{
			EnablePush: new(true), EnablePushWhitelist: new(true), PushWhitelistUsernames: onlyOwner, EnableMergeWhitelist: new(true), MergeWhitelistUsernames: onlyOwner,
		})
		finds("branch protection", probe.StatusFail, "may not push to main")
		finds("manual merges", probe.StatusFail, "may not merge into main")
		d.GrantQueue(sdk.AccessModeRead)
		finds("gitea permissions", probe.StatusFail, "may not write")
	})
}
