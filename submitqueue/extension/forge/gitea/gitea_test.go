package gitea_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/giteatest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitea"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// These tests cover what is awkward on Gitea alone. The suites of every forge cover the rest.

func open(d *giteatest.Driver, p forgetest.Proposal) giteatest.PullDriver {
	return d.Open(p).(giteatest.PullDriver)
}

func read(t *testing.T, f forge.Forge, p forgetest.Pull) forge.Pull {
	t.Helper()
	pull, err := f.Pull(t.Context(), p.Number())
	require.NoError(t, err)
	return pull
}

func standingOf(t *testing.T, f forge.Forge, p forgetest.Pull) forge.Standing {
	t.Helper()
	rules, err := f.Rules(t.Context(), gittest.Trunk)
	require.NoError(t, err)
	standings, err := f.Standings(t.Context(), rules, []forge.Pull{read(t, f, p)})
	require.NoError(t, err)
	return standings[p.Number()]
}

func TestARepositoryThatTheQueueCanNoLongerSeeIsAnOutage(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		f, pull := d.Forge(), open(d, forgetest.Proposal{Branch: "pull"})
		head := read(t, f, pull).Head
		d.RemoveQueue()
		_, pullErr := f.Pull(t.Context(), pull.Number())
		mergeErr := forge.MergingOf(f).Merge(t.Context(), forge.Merge{Number: pull.Number(), Head: head, Strategy: entity.Merge})
		for _, err := range []error{pullErr, mergeErr} {
			assert.ErrorContains(t, err, "cannot see")
			assert.True(t, errs.IsOutage(err))
		}
	})
}

func TestNamesOnAServerBelowAPath(t *testing.T) {
	const head = "abcdef7890123456789012345678901234567890"
	account, err := gitea.NewAccount(gitea.AccountConfig{URL: "https://Example.invalid:3000/git/", Token: "unused"}) // Parsing makes no call.
	require.NoError(t, err)
	f := gitea.New(gitea.Config{Account: account, Owner: "acme", Name: "App"})
	assert.Equal(t, "gitea+review://example.invalid/git/acme/App/pulls/7/"+head, f.Change(7, head).URI)
	for name, pinned := range map[string]entity.SHA{"#7": "", "https://example.invalid:3000/git/acme/app/pulls/7/files#diff": "", f.Change(7, head).URI: head} {
		number, sha, err := f.Parse(name)
		require.NoError(t, err)
		assert.Equal(t, []any{int64(7), pinned}, []any{number, sha})
	}
	for _, name := range []string{"https://example.invalid/acme/app/pulls/7", "https://example.invalid/git/acme/app/issues/7", f.Change(7, "abc").URI} {
		_, _, err := f.Parse(name)
		assert.ErrorIs(t, err, entity.ErrInvalid, name)
	}
}

func TestAPushThatIsNotYetTakenInIsLaterThanTheOrderBeforeIt(t *testing.T) {
	t.Parallel()
	d := giteatest.Site.InMemory(t).(*giteatest.Driver)
	f, branch, fork := d.Forge(), open(d, forgetest.Proposal{Branch: "branch"}), open(d, forgetest.Proposal{Branch: "fork", Fork: true})
	branch.Label(forgetest.Owner)
	orders, err := f.Orders(t.Context(), time.Time{})
	require.NoError(t, err)
	require.Len(t, orders, 1)

	head := branch.PushLate(gittest.Files{"late": "1"})
	pull := read(t, f, branch)
	assert.Equal(t, head, pull.Head)
	assert.True(t, pull.UpdatedAt.After(orders[0].At))

	head = fork.PushLate(gittest.Files{"late": "1"})
	assert.Equal(t, head, read(t, f, fork).Head)
	assert.Equal(t, string(head), d.Git().Git("rev-parse", f.Change(fork.Number(), head).Ref), "a fork's head can be fetched once it has been shown")
}

func TestMarkingAsMerged(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		f, pull := d.Forge(), open(d, forgetest.Proposal{Branch: "pull"})
		head, landed := pull.State().Head, d.Push(gittest.Trunk, gittest.Commit{Files: gittest.Files{"pull": "pull\n"}})
		mark := func(commit entity.SHA) error {
			return forge.MergingOf(f).MarkMerged(t.Context(), pull.Number(), commit)
		}
		require.ErrorAs(t, mark(head), new(*forge.Refusal), "that commit is not on trunk")
		d.AllowManualMerges(false)
		require.ErrorContains(t, mark(landed), "manually-merged is not allowed")
		d.AllowManualMerges(true)
		require.NoError(t, mark(landed))
		require.ErrorAs(t, mark(landed), new(*forge.Refusal))
		require.NoError(t, f.Close(t.Context(), pull.Number()))

		pull.Push(gittest.Files{"after": "1"})
		require.NotEqual(t, head, pull.State().Head, "the server goes on showing the branch")
		merged := read(t, f, pull)
		assert.Equal(t, []entity.SHA{head, landed}, []entity.SHA{merged.Head, merged.MergedAs})
	})
}

func TestAnOrderIsFoundBehindPagesOfHiddenComments(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, repo forgetest.Repo, beforeOrder, beforePoll time.Duration) {
		pull := repo.Open(forgetest.Proposal{Branch: "pull"})
		pull.(giteatest.PullDriver).CommentOnCode(100)
		time.Sleep(beforeOrder)
		pull.Comment(forgetest.Author, "/cancel")
		time.Sleep(beforePoll)
		orders, err := repo.Forge().Orders(t.Context(), time.Time{})
		require.NoError(t, err)
		require.Len(t, orders, 1)
		assert.True(t, orders[0].Cancel)
	}
	synctest.Test(t, func(t *testing.T) {
		test(t, giteatest.Site.InMemory(t), time.Second, 0)
		test(t, giteatest.Site.InMemory(t), 0, time.Minute)
	})
	for _, site := range giteatest.Sites() {
		if site.InMemory == nil {
			test(t, site.Serve(t), time.Second, 0)
		}
	}
}

func TestAPollReadsOnlyTheTimelinesThatMayHaveChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := giteatest.Site.InMemory(t).(*giteatest.Driver)
		f, pull, since := d.Forge(), open(d, forgetest.Proposal{Branch: "pull"}), time.Now()
		poll := func() (orders, calls int) {
			before := len(d.Tap().Calls())
			listed, err := f.Orders(t.Context(), since)
			require.NoError(t, err)
			return len(listed), len(d.Tap().Calls()) - before
		}
		pull.Label(forgetest.Author)
		poll()
		pull.Unlabel(forgetest.Author) // In the same second, so the time of update stays.
		time.Sleep(time.Minute)
		poll()
		orders, calls := poll()
		assert.Equal(t, []int{2, 1}, []int{orders, calls})
		pull.Label(forgetest.Author)
		orders, _ = poll()
		assert.Equal(t, 3, orders)
	})
}

func TestAMemberOfATeamOfReadersIsNoWriter(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		access := func(p forgetest.Person) (forge.Access, error) { return d.Forge().Access(t.Context(), d.User(p)) }
		d.AddTeamOfReaders(forgetest.Outsider)
		found, err := access(forgetest.Outsider)
		assert.Equal(t, forge.ReadOnly, found)
		require.ErrorContains(t, err, "make the queue's account an administrator")
		assert.True(t, errs.IsOutage(err))

		d.GrantQueue(sdk.AccessModeAdmin)
		for person, want := range map[forgetest.Person]forge.Access{forgetest.Outsider: forge.ReadOnly, forgetest.Author: forge.Write, forgetest.Owner: forge.Write} {
			found, err := access(person)
			require.NoError(t, err)
			assert.Equal(t, want, found, person)
		}
	})
}

func TestRulesThatAreHiddenAreTakenToBeOn(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		rules := func() forge.Rules {
			rules, err := d.Forge().Rules(t.Context(), gittest.Trunk)
			require.NoError(t, err)
			return rules
		}
		d.Protect(forgetest.Protection{Approvals: 2, Checks: []string{"ci / *"}, Signatures: true})
		shown := forge.Rules{Protected: true, Approvals: 2, Checks: []forge.RequiredCheck{{Name: "ci / *", Glob: true}}}
		guessed := shown
		guessed.FreshApprovals, guessed.RequestedReviews = true, true
		assert.Equal(t, guessed, rules())

		d.GrantQueue(sdk.AccessModeAdmin)
		shown.Signatures = true
		assert.Equal(t, shown, rules())
		d.Protect(forgetest.Protection{DismissStale: true, CodeOwners: true})
		assert.Equal(t, forge.Rules{Protected: true, FreshApprovals: true, RequestedReviews: true}, rules())
	})
}

func TestStandingHasTheLastOfEachStatusAndTheOpenDependencies(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		d.Protect(forgetest.Protection{Checks: []string{"*"}})
		f, pull, other := d.Forge(), open(d, forgetest.Proposal{Branch: "pull"}), open(d, forgetest.Proposal{Branch: "other"})
		head := pull.State().Head
		d.SetCheck(head, "failed long ago", forge.Failed)
		d.SetCheck(head, "mended", forge.Failed)
		for range 50 {
			d.SetCheck(head, "mended", forge.Pending)
		}
		d.SetCheck(head, "mended", forge.Passed)
		_, _, err := d.As(forgetest.Owner).CreateStatus(d.Owner, d.Name, string(head), sdk.CreateStatusOption{Context: "odd", State: "splendid", TargetURL: "/runs/1"})
		require.NoError(t, err)
		pull.DependOn(other)

		s := standingOf(t, f, pull)
		require.Len(t, s.Checks, 3)
		assert.Equal(t, []forge.Check{{Name: "failed long ago", State: forge.Failed}, {Name: "mended", State: forge.Passed}}, s.Checks[:2])
		assert.Equal(t, forge.Pending, s.Checks[2].State)
		assert.Regexp(t, `^http://[^/]+/runs/1$`, s.Checks[2].URL)
		assert.Equal(t, []string{fmt.Sprintf("its dependency #%d to be closed", other.Number())}, s.Awaits)
		require.Error(t, f.Close(t.Context(), pull.Number()))
		other.Close()
		assert.Empty(t, standingOf(t, f, pull).Awaits)
	})
}

func TestAJobThatActionsSkippedHasNotPassed(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		d.Protect(forgetest.Protection{Checks: []string{"test"}})
		pull := open(d, forgetest.Proposal{Branch: "topic"})
		skipped := sdk.CreateStatusOption{Context: "test", State: sdk.StatusSuccess, Description: "Has been skipped"}
		_, _, err := d.As(forgetest.Owner).CreateStatus(d.Owner, d.Name, string(pull.State().Head), skipped)
		require.NoError(t, err)
		assert.Equal(t, []forge.Check{{Name: "test", State: forge.Skipped}}, standingOf(t, d.Forge(), pull).Checks)
	})
}

func TestOnlyASignedDeliveryAboutAnOrderWakesThePoll(t *testing.T) {
	t.Parallel()
	d := giteatest.Site.InMemory(t).(*giteatest.Driver)
	notice := func(event, fields, secret string) (bool, error) {
		body := fmt.Appendf(nil, `{"repository": {"full_name": "Acme/app"}, %s}`, fields)
		return d.Forge().Notice(http.Header{"X-Gitea-Event": {event}, "X-Gitea-Signature": {forgetest.Sign(body, secret)}}, body)
	}
	for _, row := range []struct {
		event, fields string
		wakes         bool
	}{
		{"pull_request", `"action": "label_updated"`, true},
		{"pull_request", `"action": "synchronized"`, true},
		{"pull_request", `"action": "assigned"`, false},
		{"issue_comment", `"action": "created", "comment": {"body": "/Land\r\n"}`, true},
		{"issue_comment", `"action": "created", "comment": {"body": "Thanks."}`, false},
		{"pull_request", `"action": "opened", "repository": {"full_name": "acme/other"}`, false},
	} {
		wakes, err := notice(row.event, row.fields, forgetest.WebhookSecret)
		require.NoError(t, err)
		assert.Equal(t, row.wakes, wakes, row.fields)
		_, err = notice(row.event, row.fields, "")
		assert.ErrorIs(t, err, forge.ErrUnsigned)
	}
	_, err := gitea.New(gitea.Config{}).Notice(http.Header{"X-Gitea-Signature": {forgetest.Sign(nil, "")}}, nil)
	assert.ErrorIs(t, err, forge.ErrUnsigned, "with no secret, anyone could sign")
}
