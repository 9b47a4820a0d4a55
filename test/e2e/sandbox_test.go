package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tcexec "github.com/testcontainers/testcontainers-go/exec"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/forbidden"
)

func TestSubmittedCodeIsConfinedUnderDockersDefaultProfile(t *testing.T) {
	for _, sandboxed := range []bool{true, false} {
		t.Run(fmt.Sprint(sandboxed), func(t *testing.T) {
			f := newFleet(t)
			f.newRepo().Write("change", gittest.Files{"attempts.sh": forbidden.Script})
			f.editConfig(func(config string) string {
				start, _, _ := strings.Cut(config, "    build:\n")
				return start + forbidden.QueueKeys("/shared/out", sandboxed)
			})
			out := filepath.Join(f.shared, "out")
			require.NoError(t, os.Mkdir(out, 0o755))
			forbidden.Serve(t, filepath.Join(f.shared, "socket"))
			f.up()
			for _, service := range []string{"orchestrator", "stovepipe"} {
				// The services run as the owner of the shared directory, which is this user.
				f.run(service, 0, []string{"sh", "-ec", "cd /data; mkdir -p builds/other; touch outside key .netrc builds/other/file"},
					tcexec.WithUser(fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())))
			}
			forbidden.Aim(t, out, map[string]string{
				"outside": "/data/outside", "config": "/shared/sq.yaml", "key": "/data/key", "credentials": "/data/.netrc",
				"data": "/data/sq.lock", "cache": "/data/git", "checkout": "/data/builds/other/file",
				"api": "http://127.0.0.1:7070/readyz", "socket": "/shared/socket", "variable": token,
			})
			f.sq(0, "land", "change", "--wait")
			forbidden.Check(t, out, sandboxed)
		})
	}
}
