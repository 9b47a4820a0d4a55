package scenario

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestSignedCommitsLandOnceAcrossACrashAndAnotherCache(t *testing.T) {
	t.Parallel()
	key := gittest.NewSigningKey(t, "ecdsa") // the kind whose signatures are usually random
	w := newWorld(t, setup{manual: true, queue: []string{fmt.Sprintf("committer: {email: queue@example.com, signing_key: %q}", key.Path)}})
	w.CheckCommits(`test $(git log -1 --format=%ce $commit) = queue@example.com && git -c ` + key.Trust + ` verify-commit $commit`)
	pushes := w.holdPushes("post-receive")
	w.add("a")
	id := w.land("a")
	w.finishBuilds(w.buildsOf("a")...)
	built := w.listBuilds()[0].Commit

	push := pushes.next()
	w.crash()
	push.proceed()
	pushes.letAllThrough()
	w.removeCache(filepath.Join(w.processes[0].dataDir, "git"))
	w.restart()
	assert.Equal(t, built, w.ends(id, entity.Landed).Commit)
	w.onceEach("Change a")
}
