package githubsetup

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A document is the text of a YAML file, which is edited at the positions that the parser gave.
// Its methods handle the usual ways to write an entry, so the caller must check their result.
type document []byte

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Alias != nil {
		return n.Alias
	}
	return n
}

// lookUp returns nil if the mapping lacks the key.
func lookUp(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

func isFlow(mapping *yaml.Node) bool { return mapping.Style&yaml.FlowStyle != 0 }

// offset returns where a node starts. The parser counts characters, and not a byte order mark.
func (d document) offset(n *yaml.Node) int {
	rest := bytes.TrimPrefix(d, []byte("\uFEFF"))
	for range n.Line - 1 {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	for range n.Column - 1 {
		_, size := utf8.DecodeRune(rest)
		rest = rest[size:]
	}
	return len(d) - len(rest)
}

// These match a key and a value on one line: one in quotes, a mapping in braces, or a single word.
var (
	blockEntry = regexp.MustCompile(`^[^:\n]*:(?:[ \t]+(?:"[^"\n]*"|'[^'\n]*'|\{[^{}\n]*\}|[^\s#]\S*))?`)
	flowEntry  = regexp.MustCompile(`^[^:\n]*:[ \t]*(?:"[^"\n]*"|'[^'\n]*'|\{[^{}\n]*\}|[^\s,}]*)`)
)

// span returns where an entry of a mapping starts and ends.
func (d document) span(mapping, key *yaml.Node) (start, end int) {
	pattern, start := blockEntry, d.offset(key)
	if isFlow(mapping) {
		pattern = flowEntry
	}
	return start, start + len(pattern.Find(d[start:]))
}

// separator goes between two entries of a mapping.
func (d document) separator(mapping *yaml.Node) string {
	indent := strings.Repeat(" ", mapping.Content[0].Column-1)
	switch {
	case isFlow(mapping):
		return ", "
	case bytes.Contains(d, []byte("\r\n")):
		return "\r\n" + indent
	}
	return "\n" + indent
}

func (d document) splice(start, end int, text string) []byte {
	return slices.Concat(d[:start], []byte(text), d[end:])
}

// replace puts e in place of an entry that the mapping has.
func (d document) replace(mapping *yaml.Node, name string, e entry) []byte {
	key, _ := lookUp(mapping, name)
	start, end := d.span(mapping, key)
	return d.splice(start, end, e.String())
}

// insertAfter adds e after another entry, and after the comment on that entry's line.
func (d document) insertAfter(mapping *yaml.Node, name string, e entry) []byte {
	key, _ := lookUp(mapping, name)
	if key == nil {
		return d.insertFirst(mapping, e)
	}
	_, end := d.span(mapping, key)
	for !isFlow(mapping) && end < len(d) && d[end] != '\r' && d[end] != '\n' {
		end++
	}
	return d.splice(end, end, d.separator(mapping)+e.String())
}

// insertFirst adds e to a mapping that is not empty.
func (d document) insertFirst(mapping *yaml.Node, e entry) []byte {
	start := d.offset(mapping.Content[0])
	return d.splice(start, start, e.String()+d.separator(mapping))
}
