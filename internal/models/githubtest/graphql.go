package githubtest

import (
	"math"
	"os"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	graph "github.com/submitqueue/submitqueue/internal/models/graphqltest"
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

var forbidden = graph.Error{Type: "FORBIDDEN", Message: "Resource not accessible by integration"}

func (s *Server) routeGraphQL() {
	s.handle(graphQLPattern, func(r *request) reply {
		var query graph.Query
		if !r.decode(&query) {
			return invalid()
		}
		if err := checkAgainstSchema(query.Query); err != nil {
			s.t.Errorf("%v in %s", err, query.Query)
			return ok(graph.Answer{Errors: []graph.Error{{Message: err.Error()}}})
		}
		deny := func(field string) *graph.Error {
			if permission := neededForField[field]; field == s.deniedField || permission != "" && !s.appMay(r.login, permission, "read") {
				return &forbidden
			}
			return nil
		}
		answer := graph.Schema{Root: s.queryRoot(), Deny: deny}.Answer(s.t, query)
		// A hundred pages cost one point.
		points, a := max(1, int(math.Round(float64(answer.Pages)/100))), s.account(r.login)
		a.QueryPoints, a.queried = a.QueryPoints+points, a.queried+points
		return ok(answer)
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
