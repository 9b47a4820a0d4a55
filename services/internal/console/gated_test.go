package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestPagesSayOnlyWhatIsKnownOfABuild(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("held", gittest.Files{"hold": "1"})
	v := start(t, newConfig(t, remote, ""))
	v.post("/actions/close-gate", "group=orchestrator-build")
	v.post("/actions/land", "changes=held")
	v.await("/requests/team/main/1", `(?s)Held by the gate.*Waiting for build 1`)
	for _, path := range []string{"/", "/requests/team/main/1", "/builds/team/main/1"} {
		page := v.get(path).body
		assert.Contains(t, page, ">preparing<", path)
		assert.NotContains(t, page, ">running<", path)
	}

	v.post("/actions/open-gate", "group=orchestrator-build")
	v.await("/requests/team/main/1", `(?s)Build 1 is running.*since no build has passed yet.*>running<`)
	v.await("/", `title="Not known: no build has passed yet"`)
}
