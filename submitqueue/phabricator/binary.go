package phabricator

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const fileHeader = "diff --git "

// A missingBinary is a binary file whose content was never uploaded. Phabricator
// writes it into a patch as if it were empty.
type missingBinary struct {
	// These are the paths that the patch writes and removes. One may be empty.
	written, removed string
}

func (f missingBinary) String() string { return cmp.Or(f.written, f.removed) }

func (f missingBinary) allows(path string, deleted bool) bool {
	if deleted {
		return path == f.removed
	}
	return path == f.written
}

var (
	binaryIndex = regexp.MustCompile(`\nindex (\w+)\.\.(\w+).*\nGIT binary patch\n`)
	moveLines   = regexp.MustCompile(`\n(rename|copy) from (.+)\n(?:rename|copy) to (.+)\n`)
)

const newFile, deletedFile = "\nnew file mode ", "\ndeleted file mode "

// withoutMissingBinaries splits a patch into the part that git can apply, and the files that lack content.
func withoutMissingBinaries(patch string) (rest string, missing []missingBinary, _ error) {
	var kept strings.Builder
	// No line of a file's content can start like a header.
	for _, file := range strings.Split("\n"+patch, "\n"+fileHeader)[1:] {
		absent := func(id, rightlyIf string) bool {
			return strings.Trim(id, "0") == "" && !strings.Contains(file, rightlyIf)
		}
		if ids := binaryIndex.FindStringSubmatch(file); ids != nil && (absent(ids[1], newFile) || absent(ids[2], deletedFile)) {
			f, err := parseMissingBinary(file)
			if err != nil {
				return "", nil, err
			}
			missing = append(missing, f)
		} else {
			kept.WriteString(fileHeader + file + "\n")
		}
	}
	return kept.String(), missing, nil
}

// parseMissingBinary reads one file's part of a patch. A path may hold " b/", so the
// header is never split: it must be what the paths found otherwise would give.
func parseMissingBinary(file string) (missingBinary, error) {
	header, _, _ := strings.Cut(file, "\n")
	from := strings.Replace(header[:len(header)/2], "a/", "", 1)
	to := from
	moves := moveLines.FindAllStringSubmatch(file, -1)
	if len(moves) > 0 {
		from, to = moves[0][2], moves[0][3]
	}
	source, target := unquote(from), unquote(to)
	switch {
	case len(moves) > 1 || source == "" || target == "" || header != prefixed("a/", from)+" "+prefixed("b/", to):
		return missingBinary{}, entity.Errorf(entity.ErrInvalid, "cannot tell which binary file %.200q names; upload it with arc diff", header)
	case strings.Contains(file, deletedFile):
		return missingBinary{removed: source}, nil
	case len(moves) > 0 && moves[0][1] == "rename":
		return missingBinary{written: target, removed: source}, nil
	}
	return missingBinary{written: target}, nil
}

// prefixed puts prefix before a path, inside its quotes if it has any.
func prefixed(prefix, path string) string {
	if rest, quoted := strings.CutPrefix(path, `"`); quoted {
		return `"` + prefix + rest
	}
	return prefix + path
}

// unquote undoes git's quoting of a path, and returns "" if that is malformed.
func unquote(path string) string {
	if strings.HasPrefix(path, `"`) {
		path, _ = strconv.Unquote(path)
	}
	return path
}
