package democmd

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"
)

//go:embed sample.txtar
var sampleFiles []byte

const (
	trunk = "main"
	// branchForUser is one that the demo leaves for the user to land.
	branchForUser = "add-split"
	// branchForStovepipe passes the queue's build and fails stovepipe's.
	branchForStovepipe = "add-cocoa"
	// branchForFlake adds a test that fails the first time that it runs.
	branchForFlake = "add-printer"
)

// commits gives each branch one commit. A parent comes before its children.
var commits = []struct{ branch, parent, subject string }{
	{trunk, "", "Start the till"},
	{"add-tip", trunk, "Work out tips"},
	{"add-tax", trunk, "Add sales tax"},
	{"add-receipt", "add-tax", "Print a receipt, tax included"},
	{"tidy-dollars", trunk, "Format dollars without printf"},
	{"greet-warmly", trunk, "Greet customers warmly"},
	{"greet-briefly", trunk, "Greet customers briefly"},
	{"rename-price", trunk, "Rename price to price_of"},
	{"add-refill", trunk, "Sell refills at half price"},
	{"add-hours", trunk, "Post the opening hours"},
	{branchForStovepipe, trunk, "Put cocoa on the board"},
	{branchForFlake, trunk, "Print on paper"},
	{branchForUser, trunk, "Split a bill"},
}

// story is what the demo submits, in order.
var story = []struct {
	changes []string
	about   string
}{
	{[]string{"add-tip"}, "a good change"},
	{[]string{"add-tax", "add-receipt"}, "a stack, to land whole or not at all"},
	{[]string{"tidy-dollars"}, "looks harmless, and breaks a test"},
	{[]string{"greet-warmly"}, "rewrites the greeting"},
	{[]string{"greet-briefly"}, "rewrites the same line: a text conflict"},
	{[]string{"rename-price"}, "renames a function, and passes alone"},
	{[]string{"add-refill"}, "calls it by its old name, and passes alone too"},
	{[]string{"add-hours"}, "a good change, behind all that trouble"},
}

// A repo is the path of the sample's bare repository.
type repo string

// create makes the repository, with all of its branches.
func (r repo) create(ctx context.Context) error {
	if _, err := r.git(ctx, "", "init", "--bare", "--initial-branch="+trunk); err != nil {
		return err
	}
	var stream strings.Builder
	files := txtar.Parse(sampleFiles).Files
	for _, c := range commits {
		var written []txtar.File
		for _, file := range files {
			if path, ok := strings.CutPrefix(file.Name, c.branch+"/"); ok {
				written = append(written, txtar.File{Name: path, Data: file.Data})
			}
		}
		writeCommit(&stream, c.branch, c.parent, c.subject, written...)
	}
	return r.load(ctx, stream.String())
}

// writeCommit adds a commit to a stream for [repo.load].
func writeCommit(stream *strings.Builder, branch, parent, subject string, files ...txtar.File) {
	fmt.Fprintf(stream, "commit refs/heads/%s\ncommitter Sample Author <author@example.com> now\n", branch)
	fmt.Fprintf(stream, "data %d\n%s\n", len(subject)+1, subject)
	if parent != "" {
		fmt.Fprintf(stream, "from refs/heads/%s\n", parent)
	}
	for _, file := range files {
		fmt.Fprintf(stream, "M 644 inline %s\ndata %d\n%s\n", file.Name, len(file.Data), file.Data)
	}
}

func (r repo) load(ctx context.Context, stream string) error {
	_, err := r.git(ctx, stream, "fast-import", "--quiet", "--date-format=now")
	return err
}

// git runs on r alone, whatever the user's settings and GIT_ variables say.
func (r repo) git(ctx context.Context, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = append(
		slices.DeleteFunc(os.Environ(), func(v string) bool {
			return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_EXEC_PATH=")
		}),
		"GIT_DIR="+string(r), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w %s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
