package local_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/testimage"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
)

func TestABuildIsGivenSQAndTheQuarantineAndItsReportsAreRead(t *testing.T) {
	t.Parallel()
	// This sq reports that the first quarantined test failed, and quotes a secret in a form that XML escapes.
	const program = `#!/bin/sh
read -r name <"$SQ_QUARANTINE_FILE"
echo "<testsuite><testcase name='$name'><failure message='sent top&amp;secret'/></testcase></testsuite>" >r.xml
exit 3`
	sq := filepath.Join(t.TempDir(), "sq-1.0")
	require.NoError(t, os.WriteFile(sq, []byte(program), 0o755))
	spec := newSpec(t)
	spec.Reports, spec.Quarantined = []string{"*.xml"}, []entity.TestName{"app.shaky"}
	for _, place := range []string{"sandbox", "container"} {
		t.Run(place, func(t *testing.T) {
			opts := []local.Option{local.Command("sq"), local.SQ(sq), local.Inherit(os.Environ()), local.Env([]string{"API_TOKEN=top&secret"})}
			if place == "container" {
				opts = append(opts, local.InContainer(local.Container{Image: testimage.Import(t)}))
			}
			result, err := local.New(opts...).Run(t.Context(), spec, io.Discard)
			require.NoError(t, err)
			require.Equal(t, "exit status 3", result.Summary)
			assert.Equal(t, []entity.FailedTest{{Name: "app.shaky", Message: "sent [redacted]", Quarantined: true}}, result.Tests.Failed)
		})
	}
}
