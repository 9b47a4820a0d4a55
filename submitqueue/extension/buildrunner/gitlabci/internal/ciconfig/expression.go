package ciconfig

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A condition is an expression, such as that of a rule's "if".
type condition func(pipeline) bool

var (
	token   = regexp.MustCompile(`\$\[\[.*?\]\]|\$\w+|"[^"]*"|'[^']*'|/(?:\\.|[^/\\])+/[ismU]*|[=!][=~]|&&|\|\||\w+|\S`)
	pattern = regexp.MustCompile(`^/(.+)/([ismU]*)$`)
)

// UnmarshalYAML takes an expression that it cannot parse to depend on the kind of pipeline.
func (c *condition) UnmarshalYAML(node *yaml.Node) error {
	parser := parser{tokens: token.FindAllString(node.Value, -1)}
	if *c = parser.or(); parser.failed || len(parser.tokens) > 0 {
		*c = func(p pipeline) bool { return p.answers.to(string(p.source) + node.Value) }
	}
	return nil
}

type parser struct {
	// tokens are those that have yet to be read.
	tokens []string
	failed bool
}

// take reads the next token if it is one of those wanted, and otherwise returns "".
func (r *parser) take(wanted ...string) string {
	if len(r.tokens) == 0 || !slices.Contains(wanted, r.tokens[0]) {
		return ""
	}
	return r.next()
}

func (r *parser) next() (t string) {
	if len(r.tokens) == 0 {
		r.failed = true
		return "null"
	}
	t, r.tokens = r.tokens[0], r.tokens[1:]
	return t
}

func (r *parser) or() condition {
	left := r.and()
	if r.take("||") == "" {
		return left
	}
	right := r.or()
	return func(p pipeline) bool { return left(p) || right(p) }
}

func (r *parser) and() condition {
	left := r.term()
	if r.take("&&") == "" {
		return left
	}
	right := r.and()
	return func(p pipeline) bool { return left(p) && right(p) }
}

func (r *parser) term() condition {
	switch r.take("!", "(") {
	case "!":
		return not(r.term())
	case "(":
		inner := r.or()
		if r.take(")") == "" {
			r.failed = true
		}
		return inner
	}
	left := r.next()
	switch r.take("==", "!=", "=~", "!~") {
	case "==":
		return equals(left, r.next())
	case "!=":
		return not(equals(left, r.next()))
	case "=~":
		return matches(left, r.next())
	case "!~":
		return not(matches(left, r.next()))
	}
	return func(p pipeline) bool {
		if v := p.operand(left); v.known {
			return v.text != ""
		}
		return p.answers.to(left)
	}
}

func not(c condition) condition { return func(p pipeline) bool { return !c(p) } }

func equals(left, right string) condition {
	return func(p pipeline) bool {
		a, b := p.operand(left), p.operand(right)
		// A variable that is compared with another is taken to be defined.
		if a.known && b.known || (a.null || b.null) && left != "null" && right != "null" {
			return a == b
		}
		return p.answers.to(left + "==" + right)
	}
}

func matches(left, right string) condition {
	re := compile(right)
	return func(p pipeline) bool {
		switch v := p.operand(left); {
		case v.known && re != nil:
			return re.MatchString(v.text)
		case v.null:
			return false
		}
		return p.answers.to(left + "=~" + right)
	}
}

// compile reads a pattern such as "/^a/i", or returns nil. GitLab's patterns are RE2, as Go's are.
func compile(literal string) *regexp.Regexp {
	parts := pattern.FindStringSubmatch(literal)
	if parts == nil {
		return nil
	}
	re, _ := regexp.Compile("(?" + parts[2] + ":" + parts[1] + ")")
	return re
}

func (p pipeline) operand(token string) value {
	switch {
	case token == "null":
		return null
	case strings.HasPrefix(token, "$"):
		return p.lookUp(token[1:])
	case len(token) > 1 && (token[0] == '"' || token[0] == '\''):
		return known(token[1 : len(token)-1])
	}
	return value{}
}
