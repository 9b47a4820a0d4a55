package gitrepo

import (
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// errNeedsGit says that a shortcut does not cover this case, so git must be run.
var errNeedsGit = errors.New("only git can tell")

// MergeDisjoint merges two trees that changed different paths of base, without starting
// git, and gives the tree that git would. It gives "" for any other two.
//
// Git looks for renames only to follow a file or directory that one side removed and
// the other changed or removed too. That is a path which both changed, so no rename
// can bear on a merge that is made here.
func (r *Repo) MergeDisjoint(ctx context.Context, base, ours, theirs entity.SHA) (entity.SHA, error) {
	m, err := r.cache()
	if err != nil {
		return "", err
	}
	return memoize(m.apart, [3]entity.SHA{base, ours, theirs}, func() (entity.SHA, error) {
		tree, err := r.mergeTrees(ctx, m, base, ours, theirs, 0)
		if errors.Is(err, errNeedsGit) {
			return "", nil
		}
		return tree, err
	})
}

// maxDepth bounds the recursion, which a crafted tree could otherwise drive at will.
const maxDepth = 100

func (r *Repo) mergeTrees(ctx context.Context, m *memo, baseID, oursID, theirsID entity.SHA, depth int) (entity.SHA, error) {
	base, baseErr := r.readTree(ctx, m, baseID)
	ours, oursErr := r.readTree(ctx, m, oursID)
	theirs, theirsErr := r.readTree(ctx, m, theirsID)
	if err := cmp.Or(baseErr, oursErr, theirsErr); err != nil {
		return "", err
	}
	var body strings.Builder
	files := map[string]bool{}
	for len(base)+len(ours)+len(theirs) > 0 {
		next := first(base, ours, theirs)
		b, o, t := base.take(next), ours.take(next), theirs.take(next)
		switch {
		case t == b:
		case o == b:
			o = t
		case !o.isTree() || !t.isTree() || depth == maxDepth:
			return "", errNeedsGit
		default:
			id, err := r.mergeTrees(ctx, m, b.sha(), o.sha(), t.sha(), depth+1)
			if err != nil {
				return "", err
			}
			raw, _ := hex.DecodeString(string(id)) // it was encoded a moment ago
			o.id = string(raw)
		}
		if o == (entry{}) {
			continue
		}
		// A file sorts before the directory of its name, but not next to it.
		if !o.isTree() {
			files[o.name] = true
		} else if files[o.name] {
			return "", errNeedsGit
		}
		for _, part := range [...]string{o.mode, " ", o.name, "\x00", o.id} {
			body.WriteString(part)
		}
	}
	if body.Len() == 0 {
		return "", errNeedsGit
	}
	id, raw := object{"tree", body.String()}.encode()
	if err := r.writeLoose(id, raw); err != nil {
		return "", fmt.Errorf("write a tree to the git cache: %w", err)
	}
	m.keepTree(id, body.String())
	return id, nil
}

// An entry is a name in a tree, with the id in binary. The zero entry is an absence.
type entry struct{ mode, name, id string }

func (e entry) isTree() bool { return e.mode == "40000" }

func (e entry) sha() entity.SHA {
	return cmp.Or(entity.SHA(hex.EncodeToString([]byte(e.id))), EmptyTree)
}

// compare is git's order, in which a directory's name ends with a slash.
func (e entry) compare(other entry) int {
	n := min(len(e.name), len(other.name))
	after := func(e entry) byte {
		switch {
		case n < len(e.name):
			return e.name[n]
		case e.isTree():
			return '/'
		}
		return 0
	}
	return cmp.Or(strings.Compare(e.name[:n], other.name[:n]), cmp.Compare(after(e), after(other)))
}

// A tree is entries in git's order.
type tree []entry

// first returns the earliest entry of any of the trees.
func first(trees ...tree) (e entry) {
	for _, t := range trees {
		if len(t) > 0 && (e == entry{} || t[0].compare(e) < 0) {
			e = t[0]
		}
	}
	return e
}

// take removes the tree's first entry, if that has the place of like.
func (t *tree) take(like entry) (e entry) {
	if len(*t) > 0 && (*t)[0].compare(like) == 0 {
		e, *t = (*t)[0], (*t)[1:]
	}
	return e
}

func (r *Repo) readTree(ctx context.Context, m *memo, id entity.SHA) (tree, error) {
	body, ok := m.trees.Get(id)
	if !ok && id != EmptyTree {
		objects, err := r.readObjects(ctx, m, id)
		if err != nil {
			return nil, err
		}
		if objects[0].kind != "tree" {
			return nil, errNeedsGit
		}
		body = objects[0].body
		m.keepTree(id, body)
	}
	return parseTree(body)
}

// keepTree passes over large trees, so that a bound on their number bounds their size.
func (m *memo) keepTree(id entity.SHA, body string) {
	if len(body) <= 16<<10 {
		m.trees.Add(id, body)
	}
}

// parseTree leaves to git any tree that is not just as git would have written it.
func parseTree(body string) (tree, error) {
	modes := []string{"100644", "40000", "100755", "120000", "160000"}
	t := make(tree, 0, len(body)/40)
	for body != "" {
		header, rest, _ := strings.Cut(body, "\x00")
		mode, name, _ := strings.Cut(header, " ")
		if len(rest) < sha1.Size || !slices.Contains(modes, mode) || name == "" || strings.Contains(name, "/") {
			return nil, errNeedsGit
		}
		e := entry{mode, name, rest[:sha1.Size]}
		if len(t) > 0 && t[len(t)-1].compare(e) >= 0 {
			return nil, errNeedsGit
		}
		t, body = append(t, e), rest[sha1.Size:]
	}
	return t, nil
}
