package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// ciFiles has the start of the paths at which common CIs keep their definitions.
var ciFiles = []string{
	".github/workflows/", ".github/actions/", ".gitea/workflows/", ".forgejo/workflows/", ".gitlab-ci", ".gitlab/ci/",
	".buildkite/", ".circleci/", ".woodpecker", ".drone.", "azure-pipelines.", "jenkinsfile",
}

// CIEdits lists the CI definitions that landing a commit would change, or returns "".
func (t *Target) CIEdits(ctx context.Context, head entity.SHA) (string, error) {
	trunk, err := t.Source.Trunk(ctx)
	if err != nil {
		return "", err
	}
	paths, err := t.Source.Files(ctx, trunk, []entity.SHA{head})
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		path = strings.ToLower(path)
		// A link or a submodule can stand in for a whole directory.
		return !slices.ContainsFunc(ciFiles, func(start string) bool { return strings.HasPrefix(path, start) || strings.HasPrefix(start, path+"/") })
	})
	const most = 10
	for i, path := range paths {
		paths[i] = fmt.Sprintf("%.200q", path)
	}
	if len(paths) > most {
		paths = append(paths[:most], fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(paths, "\n"), err
}
