package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
)

// variables are those of a GraphQL query.
type variables map[string]any

// A connection is one page of a list.
type connection[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// queryMergeRequests runs a GraphQL query for the merge requests of the project $project. It also
// returns the time on GitLab's clock. GitLab answers 200 to a query that failed, even in part.
func queryMergeRequests[T any](ctx context.Context, f *Forge, query string, v variables) (page connection[T], now time.Time, _ error) {
	var answer struct {
		Data struct {
			Project *struct{ MergeRequests *connection[T] }
		}
		Errors []struct{ Message string }
	}
	v["project"] = f.api.Project
	response, err := f.api.GraphQL.Do(gl.GraphQLQuery{Query: query, Variables: v}, &answer, gl.WithContext(ctx))
	switch {
	case err != nil:
	case len(answer.Errors) > 0:
		err = fmt.Errorf("GitLab did not answer for %s: %.300s", f.api.Project, answer.Errors[0].Message)
	case answer.Data.Project == nil || answer.Data.Project.MergeRequests == nil:
		err = fmt.Errorf("the credential cannot see %s", f.api.Project)
	}
	if err != nil {
		return page, now, errs.Outage(err)
	}
	if now, err = http.ParseTime(response.Header.Get("Date")); err != nil {
		now = time.Now()
	}
	return *answer.Data.Project.MergeRequests, now, nil
}
