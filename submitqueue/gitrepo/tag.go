package gitrepo

import (
	"context"
	"fmt"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// ReadTag fetches what a ref of the remote points at, and returns its message if it is a tag.
func (r *Repo) ReadTag(ctx context.Context, id entity.SHA) (message string, isTag bool, _ error) {
	if err := CheckSHA(id); err != nil {
		return "", false, err
	}
	var objects []object
	err := r.fetchMissing(ctx, []entity.SHA{id}, func(m *memo, _ []entity.SHA) error {
		offered, err := r.fetch(ctx, "", []string{string(id)})
		if err != nil {
			return err
		} else if !offered {
			return errs.Outage(fmt.Errorf("the remote no longer has the tag %s", id.Short()))
		}
		objects, err = r.readObjects(ctx, m, id)
		return err
	})
	if err != nil || len(objects) == 0 || objects[0].kind != "tag" {
		return "", false, err
	}
	_, message, _ = strings.Cut(objects[0].body, "\n\n")
	return message, true, nil
}
