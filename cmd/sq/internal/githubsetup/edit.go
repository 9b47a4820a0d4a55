package githubsetup

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// secretVariable holds the webhook's secret, which stays out of a file that may be committed.
const secretVariable = "GITHUB_WEBHOOK_SECRET"

// credentials are what goes into each queue's github block.
type credentials struct {
	id, installation int64
	keyFile          string
	hasWebhook       bool
}

func (c credentials) entries() []entry {
	entries := []entry{{"app", fmt.Sprintf("{id: %d, installation: %d, key: %s}", c.id, c.installation, c.keyFile)}}
	if c.hasWebhook {
		entries = append(entries, entry{"webhook_secret", `"${` + secretVariable + `}"`})
	}
	return entries
}

// editConfig reads the file again, since the user may have changed it meanwhile.
func editConfig(path string, t target, c credentials) error {
	text, err := editedConfig(path, t, c)
	if err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return replaceFile(path, text, info.Mode().Perm())
}

// editedConfig returns the file's text with the App in place of the token. It edits the text
// itself, because writing the YAML anew would lose its layout. It then checks that the result
// means what was intended, and no more.
func editedConfig(path string, t target, c credentials) ([]byte, error) {
	before, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var (
		want, got settings
		file      struct{ Queues []queue }
	)
	if err := cmp.Or(yaml.Unmarshal(before, &want), yaml.Unmarshal(before, &file)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	after := before
	for i, q := range file.Queues {
		if !t.holds(q) {
			continue
		}
		for _, e := range c.entries() {
			want.Queues[i].set(e)
			after = setInGitHub(after, i, e)
		}
	}
	if yaml.Unmarshal(after, &got) != nil || !reflect.DeepEqual(got, want) {
		return nil, fmt.Errorf("the App cannot be put into %s as it is laid out; give each queue on %s a github block of its own, "+
			"with no anchor or alias, and with each value on one line", path, t.repository())
	}
	return after, nil
}

// settings is all that a config file means.
type settings struct {
	Queues []queueSettings
	Rest   map[string]any `yaml:",inline"`
}

type queueSettings struct {
	GitHub map[string]any
	Rest   map[string]any `yaml:",inline"`
}

func (q *queueSettings) set(e entry) {
	delete(q.GitHub, "token")
	delete(q.GitHub, e.key)
	var added map[string]any
	_ = yaml.Unmarshal([]byte(e.String()), &added) // It is our own text.
	maps.Copy(added, q.GitHub)
	q.GitHub = added
}

// An entry is a key and its value, as YAML on one line.
type entry struct{ key, value string }

func (e entry) String() string { return e.key + ": " + e.value }

// setInGitHub sets an entry in the github block of the queue with that index. The entry "app"
// takes the place of "token". It returns a text that it does not understand unchanged.
func setInGitHub(text []byte, index int, e entry) []byte {
	var file struct{ Queues []yaml.Node }
	if yaml.Unmarshal(text, &file) != nil || index >= len(file.Queues) {
		return text
	}
	doc, queue := document(text), resolve(&file.Queues[index])
	key, block := lookUp(queue, "github")
	switch block = resolve(block); {
	case key == nil:
		return doc.insertAfter(queue, "repo", entry{"github", "{" + e.String() + "}"})
	case len(block.Content) == 0:
		return doc.replace(queue, "github", entry{"github", "{" + e.String() + "}"})
	}
	if old, _ := lookUp(block, "token"); old != nil && e.key == "app" {
		return doc.replace(block, "token", e)
	}
	if old, _ := lookUp(block, e.key); old != nil {
		return doc.replace(block, e.key, e)
	}
	return doc.insertFirst(block, e)
}
