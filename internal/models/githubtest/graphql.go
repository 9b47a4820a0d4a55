package githubtest

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const graphQLPattern = "POST /graphql"

func isGraphQL(r *request) bool { return r.URL.Path == "/api/graphql" }

// publishedSchema is GitHub's own, if SQ_TEST_GITHUB_SCHEMA names its file. A query that is
// not valid against it then fails the test.
var publishedSchema = sync.OnceValues(func() (*ast.Schema, error) {
	path := os.Getenv("SQ_TEST_GITHUB_SCHEMA")
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return gqlparser.LoadSchema(&ast.Source{Name: path, Input: string(text)})
})

type (
	// An object has a value for each field that the model knows: a scalar, an object, a list of
	// objects, a [graphQLError], or a resolver that gives one of those.
	object   map[string]any
	resolver func(arguments map[string]any) any
	// A connection is a list that is read in pages.
	connection []object
)

type graphQLAnswer struct {
	Data   any            `json:"data,omitempty"`
	Errors []graphQLError `json:"errors,omitempty"`
}

// A graphQLError makes one field null. The answer's status is 200 all the same.
type graphQLError struct {
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
	Path    []any  `json:"path,omitempty"`
}

var forbidden = graphQLError{Type: "FORBIDDEN", Message: "Resource not accessible by integration"}

// An execution is the answering of one query.
type execution struct {
	server    *Server
	login     string
	document  *ast.QueryDocument
	variables map[string]any
	errors    []graphQLError
	// pages counts the pages of connections that were read. A hundred cost one point.
	pages int
}

func (s *Server) routeGraphQL() {
	s.handle(graphQLPattern, func(r *request) reply {
		var query struct {
			Query     string
			Variables map[string]any
		}
		if !r.decode(&query) {
			return invalid()
		}
		document, err := parser.ParseQuery(&ast.Source{Input: query.Query})
		if err = cmp.Or(err, checkAgainstSchema(query.Query)); err != nil {
			s.t.Errorf("%v in %s", err, query.Query)
			return ok(graphQLAnswer{Errors: []graphQLError{{Message: err.Error()}}})
		}
		e := execution{server: s, login: r.login, document: document, variables: query.Variables}
		data := e.value(s.queryRoot(), document.Operations[0].SelectionSet, nil)
		points, a := max(1, int(math.Round(float64(e.pages)/100))), s.account(r.login)
		a.QueryPoints, a.queried = a.QueryPoints+points, a.queried+points
		return ok(graphQLAnswer{data, e.errors})
	})
}

func checkAgainstSchema(query string) error {
	schema, err := publishedSchema()
	if schema == nil {
		return err
	}
	if _, problems := gqlparser.LoadQueryWithRules(schema, query, nil); len(problems) > 0 {
		return problems
	}
	return nil
}

func (e *execution) value(v any, selections ast.SelectionSet, path []any) any {
	switch v := v.(type) {
	case graphQLError:
		v.Path = slices.Clone(path)
		e.errors = append(e.errors, v)
		return nil
	case object:
		selected := map[string]any{}
		e.selectFrom(v, selections, path, selected)
		return selected
	case []object:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = e.value(item, selections, append(path, i))
		}
		return list
	}
	return v
}

func (e *execution) selectFrom(o object, selections ast.SelectionSet, path []any, into map[string]any) {
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.FragmentSpread:
			e.selectFrom(o, e.document.Fragments.ForName(s.Name).SelectionSet, path, into)
		case *ast.InlineFragment:
			if o["__typename"] == s.TypeCondition {
				e.selectFrom(o, s.SelectionSet, path, into)
			}
		case *ast.Field:
			if include := s.Directives.ForName("include"); include == nil || e.arguments(include.Arguments)["if"] == true {
				into[s.Alias] = e.value(e.field(o, s), s.SelectionSet, append(path, s.Alias))
			}
		}
	}
}

func (e *execution) field(o object, f *ast.Field) any {
	v, known := o[f.Name]
	if !known {
		e.server.t.Errorf("the model of GitHub has no field %s", f.Name)
	}
	// A check run has a field "status" too, which has no fields of its own.
	if permission := neededForField[f.Name]; permission != "" && f.SelectionSet != nil && !e.server.appMay(e.login, permission, "read") {
		return forbidden
	}
	if resolve, ok := v.(resolver); ok {
		v = resolve(e.arguments(f.Arguments))
	}
	if c, ok := v.(connection); ok {
		e.pages++
		return c.page(e.arguments(f.Arguments))
	}
	return v
}

func (e *execution) arguments(list ast.ArgumentList) map[string]any {
	values := map[string]any{}
	for _, a := range list {
		values[a.Name], _ = a.Value.Value(e.variables) // Only a number that is out of range has an error.
	}
	return values
}

func (c connection) page(arguments map[string]any) any {
	first, _ := arguments["first"].(int64)
	last, _ := arguments["last"].(int64)
	if size := first + last; size < 1 || size > 100 {
		return graphQLError{Type: "EXCESSIVE_PAGINATION", Message: "A connection needs first or last, between 1 and 100."}
	}
	after, _ := arguments["after"].(string)
	from, _ := strconv.Atoi(strings.TrimPrefix(after, "cursor:"))
	from = min(from, len(c))
	to := min(from+int(first), len(c))
	if last > 0 {
		from, to = max(0, len(c)-int(last)), len(c)
	}
	var cursor any
	if to > from {
		cursor = fmt.Sprint("cursor:", to)
	}
	return object{"nodes": []object(c[from:to]), "pageInfo": object{"hasNextPage": to < len(c), "endCursor": cursor}}
}
