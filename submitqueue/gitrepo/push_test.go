package gitrepo

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The merger's tests provoke what a plain git remote says. These are the answers
// of servers that cannot run here.
func TestJudge(t *testing.T) {
	t.Parallel()
	const open, stale, refused, doubtful = "open", "stale", "refused", "doubtful"
	for _, c := range []struct{ reason, stderr, want string }{
		{"protected branch hook declined", "remote: error: GH006: Protected branch update failed for refs/heads/main.", refused},
		{"pre-receive hook declined", "remote: the branch is locked; ask an admin and try again", refused},
		{"pre-receive hook declined", "remote: GitLab: Internal API unreachable", doubtful},
		{"pre-receive hook declined", "remote: no ticket in: Add a rate limit to the API", doubtful},
		{"", "fatal: the receiving end does not support --atomic push", refused},
		{"Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.", "", doubtful},
		{"refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` without `workflows` permission", "", refused},
		{"Internal Server Error", "", open},
		{"failure", "remote: fatal error in commit_refs", open},
		{"unpacker error", "remote: error: insufficient permission for adding an object", refused},
		{"unpacker error", "error: remote unpack failed: index-pack abnormal exit", open},
		{"cannot lock ref 'refs/heads/main': is at 1a but expected 2b", "", stale},
		{"", "ERROR: Permission to org/app.git denied to deploy key", doubtful},
		{"", "remote: rate limit exceeded\nfatal: The requested URL returned error: 403", open},
		{"", "error: RPC failed; HTTP 502 curl 22", open},
		{"", "ssh: connect to host example.com port 22: Connection refused", open},
	} {
		var report string
		if c.reason != "" {
			report = "!\t1a:refs/heads/main\t[remote rejected] (" + c.reason + ")\n"
		}
		got := refused
		if _, rejection := classifyPushFailure(report, oneLine(c.stderr)); rejection == nil {
			got = open
		} else if rejection.Stale {
			got = stale
		} else if rejection.Doubtful {
			got = doubtful
		}
		assert.Equal(t, c.want, got, "%s %s", c.reason, c.stderr)
	}
}
