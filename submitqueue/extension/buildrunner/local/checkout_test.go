package local_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestRunningOutOfTimeWhileTheRemoteIsSilentIsAnOutage(t *testing.T) {
	t.Parallel()
	spec := newSpec(t)
	silent := gittest.NewRemote(t).Serve(func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() })
	spec.Source = git.New(gittest.Open(t, gitrepo.Config{URL: silent}))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := newRunner(t.TempDir(), "true").Run(ctx, spec, io.Discard)
	assert.True(t, errs.IsOutage(err), err)
}
