// Package graphqltest answers GraphQL queries for the model of a forge.
package graphqltest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

type (
	// An Object has a value for each field that the model knows: a scalar, an Object, a list of
	// them, a [Connection], an [Error], or a Resolver that gives one of those.
	Object map[string]any
	// A Resolver gives the value of a field that has arguments, or that is costly.
	Resolver func(arguments map[string]any) any
	// A Connection is a list that is read in pages, of at most [MaxPage].
	Connection []Object
)

// MaxPage is the size of a full page.
const MaxPage = 100

// An Error makes one field null. The answer's status is 200 all the same.
type Error struct {
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
	Path    []any  `json:"path,omitempty"`
}

// A Query is the body of a call.
type Query struct {
	Query     string
	Variables map[string]any
}

// An Answer is the body of its answer.
type Answer struct {
	Data   any     `json:"data,omitempty"`
	Errors []Error `json:"errors,omitempty"`
	// Pages counts the pages of connections that were read.
	Pages int `json:"-"`
}

// A Schema is what a model answers from.
type Schema struct {
	Root Object
	// DefaultPage is the size of a page that a query gives no size for. With 0, it must give one.
	DefaultPage int
	// Deny, if it is set, is asked about each field that has fields of its own. It returns nil if
	// the caller may read it.
	Deny func(field string) *Error
}

// Answer runs a query. One that is malformed, or has a field that the model lacks, fails the test.
func (s Schema) Answer(t testing.TB, q Query) Answer {
	document, err := parser.ParseQuery(&ast.Source{Input: q.Query})
	if err != nil {
		t.Errorf("%v in %s", err, q.Query)
		return Answer{Errors: []Error{{Message: err.Error()}}}
	}
	e := execution{Schema: s, t: t, document: document, variables: q.Variables}
	data := e.value(s.Root, document.Operations[0].SelectionSet, nil)
	return Answer{data, e.errors, e.pages}
}

// An execution is the answering of one query.
type execution struct {
	Schema
	t         testing.TB
	document  *ast.QueryDocument
	variables map[string]any
	errors    []Error
	pages     int
}

func (e *execution) value(v any, selections ast.SelectionSet, path []any) any {
	switch v := v.(type) {
	case Error:
		v.Path = slices.Clone(path)
		e.errors = append(e.errors, v)
		return nil
	case Object:
		selected := map[string]any{}
		e.selectFrom(v, selections, path, selected)
		return selected
	case []Object:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = e.value(item, selections, append(path, i))
		}
		return list
	}
	return v
}

func (e *execution) selectFrom(o Object, selections ast.SelectionSet, path []any, into map[string]any) {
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

func (e *execution) field(o Object, f *ast.Field) any {
	v, known := o[f.Name]
	if !known {
		e.t.Errorf("the model has no field %s", f.Name)
	}
	if e.Deny != nil && f.SelectionSet != nil {
		if denied := e.Deny(f.Name); denied != nil {
			return *denied
		}
	}
	if resolve, ok := v.(Resolver); ok {
		v = resolve(e.arguments(f.Arguments))
	}
	if c, ok := v.(Connection); ok {
		e.pages++
		return e.page(c, e.arguments(f.Arguments))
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

func (e *execution) page(c Connection, arguments map[string]any) any {
	first, _ := arguments["first"].(int64)
	last, _ := arguments["last"].(int64)
	if first+last == 0 {
		first = int64(e.DefaultPage)
	}
	if size := first + last; size < 1 || size > MaxPage {
		return Error{Type: "EXCESSIVE_PAGINATION", Message: "A connection needs first or last, between 1 and 100."}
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
	return Object{"nodes": []Object(c[from:to]), "pageInfo": Object{"hasNextPage": to < len(c), "endCursor": cursor}}
}
