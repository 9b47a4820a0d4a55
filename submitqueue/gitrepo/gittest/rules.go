package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// CheckCommits has the remote refuse a push unless a shell command accepts each commit
// that is new to it, whatever ref brings it. The commit's id is in $commit.
func (r *Remote) CheckCommits(check string) {
	r.t.Helper()
	r.Hook("pre-receive", `while read old new ref; do
	case $new in *[!0]*) ;; *) continue ;; esac
	for commit in $(git rev-list $new --not --all); do
		{ `+check+`; } || { echo "commit $commit breaks a rule"; exit 1; }
	done
done`)
}

// A SigningKey is an SSH key that ssh-keygen has made.
type SigningKey struct {
	// Path names the private key, and Private is its content.
	Path    string
	Private []byte
	// Trust is the setting, for git -c, by which git verify-commit accepts the key.
	Trust string
}

// NewSigningKey makes a key of a kind that ssh-keygen knows, such as "ed25519".
func NewSigningKey(t testing.TB, kind string) SigningKey {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	out, err := exec.Command("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	private, err := os.ReadFile(path)
	require.NoError(t, err)
	public, err := os.ReadFile(path + ".pub")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".signers", append([]byte("* "), public...), 0o600))
	return SigningKey{Path: path, Private: private, Trust: "gpg.ssh.allowedSignersFile=" + path + ".signers"}
}
