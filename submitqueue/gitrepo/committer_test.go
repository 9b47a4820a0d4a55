package gitrepo_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestABadCommitterIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	key := gittest.NewSigningKey(t, "ed25519")
	require.NoError(t, exec.Command("ssh-keygen", "-q", "-p", "-a", "1", "-P", "", "-N", "a passphrase", "-f", key.Path).Run())
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		return content
	}
	for _, c := range []struct {
		committer gitrepo.Committer
		cause     string
	}{
		{gitrepo.Committer{Name: "Queue\nparent 0"}, "control character"},
		{gitrepo.Committer{Email: "<queue@example.com>"}, `no "<"`},
		{gitrepo.Committer{SigningKey: read(key.Path)}, "has a passphrase"},
		{gitrepo.Committer{SigningKey: read(key.Path + ".pub")}, "without .pub"},
		{gitrepo.Committer{SigningKey: []byte{}}, "not an SSH private key"},
	} {
		assert.ErrorContains(t, c.committer.Check(), c.cause)
	}
}
