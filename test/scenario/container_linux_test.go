package scenario

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/testimage"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A containerWorld builds in an image that has little but a shell. A change fails, hangs or
// exhausts the memory if it adds a file of that name.
type containerWorld struct {
	*world
	image string
}

func newContainerWorld(t *testing.T) containerWorld {
	image := testimage.Import(t, "sleep", "tail")
	w := containerWorld{newWorld(t, setup{services: [][]string{}}), image}
	w.useImage(image, "")
	w.addProcess()
	return w
}

func (w containerWorld) useImage(image, more string) {
	const command = "test ! -e fails || exit 3; test ! -e exhausts || tail /dev/zero || exit 2; test ! -e hangs || { echo hanging; sleep 600; }"
	config := fmt.Sprintf("listen: 127.0.0.1:0\nqueues:\n  - {name: main, repo: %q, build: {command: %q, image: %q, memory: 32MiB, retries: 0, %s}}\n",
		w.host.url, command, image, more)
	require.NoError(w.t, os.WriteFile(w.config, []byte(config), 0o600))
}

func (w containerWorld) restartWith(image, more string) {
	w.processes[0].stop()
	w.useImage(image, more)
	w.restart()
}

func (w containerWorld) untilHanging(id string) {
	w.eventually("the build hangs", func() bool {
		log, _ := w.sq("logs", id)
		return strings.Contains(log, "hanging")
	})
}

func (w containerWorld) untilNoContainer() {
	w.eventually("no container is left", func() bool { return len(testimage.Containers(w.t, w.image)) == 0 })
}

func TestContainerBuildsPassFailAndRunOutOfMemory(t *testing.T) {
	t.Parallel()
	w := newContainerWorld(t)
	for _, name := range []string{"good", "fails", "exhausts"} {
		w.add(name)
	}
	w.ends(w.land("good"), entity.Landed)
	w.ends(w.land("fails"), entity.Rejected, "exit status 3")
	w.ends(w.land("exhausts"), entity.Rejected, "out of memory")
	w.untilNoContainer()
}

func TestNoContainerOutlivesAKilledServerACancelOrATimeout(t *testing.T) {
	t.Parallel()
	w := newContainerWorld(t)
	w.add("hangs")
	id := w.land("hangs")
	w.untilHanging(id)
	require.NotEmpty(t, testimage.Containers(t, w.image))
	w.crash()
	w.untilNoContainer()

	w.restart()
	w.eventually("the build runs again", func() bool { return len(testimage.Containers(t, w.image)) > 0 })
	w.cancel(id)
	w.ends(id, entity.Cancelled)
	w.untilNoContainer()

	w.restartWith(w.image, "timeout: 10s")
	w.ends(w.land("hangs"), entity.Rejected, "timed out after 10s")
	w.untilNoContainer()
}

func TestAnotherImageVoidsAPassAndAMissingOneBlamesNobody(t *testing.T) {
	t.Parallel()
	w := newContainerWorld(t)
	w.pause()
	w.add("good")
	id := w.land("good")
	w.untilSays(id, "it has passed")

	missing := testimage.Missing(t)
	w.restartWith(missing, "")
	w.resume()
	w.eventually("the reason says what to do", func() bool { return strings.Contains(w.get(id).Reason, "docker pull "+missing) })
	said, code := w.sq("doctor", "--config", w.config, "--data-dir", t.TempDir())
	assert.Equal(t, 1, code)
	assert.Contains(t, said, "main: image: docker does not have the image "+missing)

	w.restartWith(w.image, "")
	w.ends(id, entity.Landed)
}
