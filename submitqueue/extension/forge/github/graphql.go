package github

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
)

// variables are those of a GraphQL query.
type variables map[string]any

// query runs a GraphQL query, and decodes its data. The subject says what it reads, for people.
//
// GitHub answers 200 to a query that failed in part, and leaves those fields null. That is an
// error here, unless the field is one of the optional ones and the credential may not read it.
func (f *Forge) query(ctx context.Context, subject, text string, v variables, data any, optional ...string) error {
	address := strings.TrimSuffix(f.api.BaseURL(), "v3/") + "graphql"
	req, err := f.api.NewRequest(ctx, http.MethodPost, address, map[string]any{"query": text, "variables": v})
	if err != nil {
		return err
	}
	// Older Enterprise servers have mergeStateStatus only as a preview.
	req.Header.Set("Accept", "application/vnd.github.merge-info-preview+json")
	var answer struct {
		Data   json.RawMessage
		Errors []struct {
			Type, Message string
			Path          []any
		}
	}
	if _, err := f.api.Do(req, &answer); err != nil {
		return errs.Outage(err)
	}
	for _, e := range answer.Errors {
		var field string
		for _, step := range e.Path {
			if name, ok := step.(string); ok {
				field = name
			}
		}
		if e.Type == "FORBIDDEN" && slices.Contains(optional, field) {
			continue
		}
		err := fmt.Errorf("GitHub did not answer for %s: %.300s", strings.TrimSpace(f.fullName()+" "+field), e.Message)
		if e.Type == "FORBIDDEN" || e.Type == "INSUFFICIENT_SCOPES" {
			f.api.NoteWithheld(subject, err)
		}
		return errs.Outage(err)
	}
	f.api.NoteWithheld(subject, nil)
	return errs.Outage(json.Unmarshal(answer.Data, data))
}

// queryRepository runs a query that takes $owner and $name, and decodes its field "repository".
func (f *Forge) queryRepository(ctx context.Context, subject, text string, more variables, repository any, optional ...string) error {
	all := variables{"owner": f.api.Owner, "name": f.api.Repo}
	maps.Copy(all, more)
	return f.query(ctx, subject, text, all, &struct{ Repository any }{repository}, optional...)
}

// A connection is one page of a list.
type connection[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   *string
	}
}

// advance sets the variable that asks for what follows this page, and reports whether anything does.
func (c connection[T]) advance(v variables, cursor string) bool {
	if c.PageInfo.EndCursor != nil {
		v[cursor] = *c.PageInfo.EndCursor
	}
	return c.PageInfo.HasNextPage
}
