package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// depthOption limits the first fetch into a cache. Later ones stop at what it
// has, and a depth would only cut that history short again.
func (r *Repo) depthOption() []string {
	if r.depth == 0 || r.exists("refs/held") {
		return nil
	}
	return []string{fmt.Sprint("--depth=", r.depth)}
}

// WithEnoughHistory returns the answer that question would give with the whole history.
// The question reports whether its answer is sure, which means that more history could
// not change it. If it is not sure and the cache is shallow, the rest of the history is
// fetched and the question is asked again.
func WithEnoughHistory[T any](ctx context.Context, r *Repo, question func() (answer T, sure bool, err error)) (T, error) {
	// The cache may be deepened, or lost and fetched again, while the question runs.
	for deepened := int64(-1); ; {
		began, wasShallow := r.generation(), r.exists("shallow")
		answer, sure, err := question()
		switch {
		case err != nil || sure || r.depth == 0:
			return answer, err
		case r.generation() != began:
			continue
		case deepened == began, !wasShallow && !r.exists("shallow"):
			// A deepened cache can stay shallow, but only below commits that trunk has dropped.
			return answer, nil
		}
		if err := r.deepen(ctx); err != nil {
			return answer, err
		}
		deepened = began
	}
}

func (r *Repo) deepen(ctx context.Context) error {
	trunk, err := r.TrunkRef(ctx)
	if err != nil {
		return err
	}
	done, err := r.awaitFetching(ctx)
	if err != nil {
		return err
	}
	defer done()
	defer r.resetMemo()
	if r.exists("shallow") {
		_, err = r.fetch(ctx, "", r.kept(trunk), "--unshallow")
	}
	return err
}

// shallowBoundary returns the file that tells git where history stops, or "" if it is whole.
func (r *Repo) shallowBoundary() (string, error) {
	boundary, err := os.ReadFile(filepath.Join(r.dir, "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(boundary), err
}
