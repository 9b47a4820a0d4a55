package githubsetup

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheCredentialsOfAConfigChange(t *testing.T) {
	const (
		repo = "repo: https://github.com/acme/app.git"
		app  = "app: {id: 7, installation: 42, key: k.pem}"
		hook = `webhook_secret: "${GITHUB_WEBHOOK_SECRET}"`
	)
	// In each text, «old|new» marks what changes.
	for name, c := range map[string]struct {
		text    string
		webhook bool
		refusal string
	}{
		"a block":         {text: "# Ours.\n\nqueues:\n\n  - name: main\n    " + repo + "\n    github:\n      # Who.\n      «token: ${T}|" + app + "»   # aligned\n\n      label: go\n"},
		"no block":        {text: "queues:\n- name: main\n  " + repo + " # here«|\n  github: {" + app + "}»\n  # The build.\n  build: {command: make}"},
		"an empty block":  {text: "queues:\n- name: main\n  " + repo + "\n  «github:|github: {" + app + "}» # later\n"},
		"flow style":      {text: `queues: [{name: "é", ` + repo + `, github: {label: go, «token: "${T}"|` + app + `»}}]`},
		"flow, no block":  {text: "queues: [{name: a, " + repo + "«|, github: {" + hook + ", " + app + "}»}]", webhook: true},
		"BOM and CRLF":    {text: "\uFEFFqueues:\r\n  - " + repo + "\r\n    github:\r\n      «token: 't'|" + hook + "\r\n      " + app + "»\r\n", webhook: true},
		"BOM on its line": {text: "\uFEFFqueues: [{" + repo + ", github: {«token: t|" + app + "»}}]"},
		"an old secret":   {text: "queues:\n- " + repo + "\n  github:\n    «token: t|" + app + "»\n    «webhook_secret: ${OLD}|" + hook + "»\n", webhook: true},
		"a shared block":  {text: "queues:\n- " + repo + "\n  github: &hub\n    «token: t|" + app + "»\n- repo: git@github.com:Acme/app\n  github: *hub\n"},
		"another's queue": {text: "queues:\n- {name: main, " + repo + ", github: {«token: t|" + app + "»}}\n- {name: b, repo: https://github.com/acme/b, github: {token: t}}\n"},
		"a block that another repository shares": {
			text: "queues:\n- {name: main, " + repo + ", github: &hub {token: t}}\n- {name: b, repo: https://github.com/acme/b, github: *hub}\n", refusal: "no anchor or alias",
		},
		"a folded token": {text: "queues:\n- " + repo + "\n  github:\n    token: >-\n      t\n", refusal: "on one line"},
	} {
		t.Run(name, func(t *testing.T) {
			marks := regexp.MustCompile(`«([^|]*)\|([^»]*)»`)
			before, want := marks.ReplaceAllString(c.text, "$1"), marks.ReplaceAllString(c.text, "$2")
			path, queue := filepath.Join(t.TempDir(), "sq.yaml"), ""
			require.NoError(t, os.WriteFile(path, []byte(before), 0o640))
			if strings.Contains(before, "name: b") {
				_, err := readTarget(path, "")
				require.ErrorContains(t, err, "--queue")
				queue = "main"
			}
			target, err := readTarget(path, queue)
			require.NoError(t, err)
			// The second time is that of a run which was interrupted just after the first.
			for range 2 {
				if err := editConfig(path, target, credentials{7, 42, "k.pem", c.webhook}); c.refusal == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, c.refusal)
				}
				after, err := os.ReadFile(path)
				require.NoError(t, err)
				assert.Equal(t, want, string(after))
			}
		})
	}
}
