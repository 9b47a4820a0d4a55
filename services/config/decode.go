package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

func at(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", n.Line, fmt.Errorf(format, args...))
}

// A decoder reads YAML nodes into the structs of the schema.
type decoder struct {
	*Config
	// storageOnly leaves out the keys at the top that are not tagged as storage.
	storageOnly bool

	// path leads to the node that is being read, as in .queues.0.build.
	path string
	// users are those of the process's services that use the secrets in that node.
	users []string
	// shared is set if its secrets are read even without users, where they are available.
	shared bool
}

func (d decoder) decode(n *yaml.Node, into reflect.Value, f field) error {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	n = resolve(n)
	d.noteWritten(n, f)
	switch into.Kind() {
	case reflect.Struct:
		return d.decodeStruct(n, into, f)
	case reflect.Slice:
		return d.decodeList(n, into, f)
	case reflect.Map:
		return d.decodeMap(n, into, f)
	default:
		return d.decodeScalar(n, into, f)
	}
}

func (d decoder) decodeList(n *yaml.Node, into reflect.Value, f field) error {
	if n.Kind != yaml.SequenceNode {
		return at(n, `%s must be a list, with "- " before each item`, f.key)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(n.Content), len(n.Content)))
	itemField := field{key: "an item of " + f.key}
	if f.is("paths") {
		itemField.tag = `is:"path"`
	}
	for i, item := range n.Content {
		if err := d.below(strconv.Itoa(i)).decode(item, into.Index(i), itemField); err != nil {
			return err
		}
		if c, ok := into.Index(i).Addr().Interface().(clasher); ok {
			for earlier := range i {
				if err := c.clash(into.Index(earlier).Addr().Interface()); err != nil {
					return at(item, "%w", err)
				}
			}
		}
	}
	return nil
}

func (d decoder) decodeMap(n *yaml.Node, into reflect.Value, f field) error {
	if n.Kind != yaml.MappingNode {
		return at(n, `%s must be a map, with "name: value" on each line`, f.key)
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, e := range slices.Backward(entries(n)) {
		value := reflect.New(into.Type().Elem()).Elem()
		if err := d.below(e.key.Value).decode(e.value, value, field{key: e.key.Value, tag: f.tag}); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}
	return nil
}

func (d decoder) decodeStruct(n *yaml.Node, into reflect.Value, parent field) error {
	target, fields := into.Addr().Interface(), fieldsOf(into.Type())
	if t, ok := target.(switchable); ok && n.Kind == yaml.ScalarNode {
		word, err := d.expand(n)
		if err == nil && !strings.EqualFold(word, "off") {
			return at(n, "%s is on by default; it must be off, or a map with the keys %s", parent.key, strings.Join(keys(fields), ", "))
		}
		t.turnOff()
		return err
	}
	given, err := d.entriesOf(n, parent, fields)
	if err != nil {
		return err
	}
	if t, ok := target.(defaulter); ok {
		t.setDefaults()
	}
	if d.storageOnly {
		given = slices.DeleteFunc(given, isNotForStorage)
	}
	seen := map[string]entry{}
	for _, e := range given {
		key := strings.ToLower(e.key.Value)
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key })
		if i < 0 {
			return unknownKey(e.key, fields)
		}
		if first, again := seen[key]; again {
			if e.merged {
				continue
			}
			return at(e.key, "%s is already set on line %d", key, first.key.Line)
		}
		if fields[i].is("filled") && (isNull(e.value) || isEmptyList(e.value)) {
			return at(e.key, "%s is empty; fill it in, or remove the key to have no such limit", key)
		}
		if seen[key] = e; isNull(e.value) {
			continue
		}
		if err := d.below(key).forUsersOf(fields[i], given).decode(e.value, into.FieldByIndex(fields[i].index), fields[i]); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if e, there := seen[f.key]; f.is("required") && !d.storageOnly && (!there || isNull(e.value) || isEmptyList(e.value)) {
			return at(n, "%s needs %s", parent.key, f.key)
		}
	}
	if t, ok := target.(checker); ok {
		if err := t.check(); err != nil {
			if blamed, ok := errors.AsType[keyError](err); ok && seen[blamed.key].key != nil {
				n = seen[blamed.key].key
			}
			return at(n, "%w", err)
		}
	}
	return nil
}

// below returns the decoder of a key's value, or of a list's item.
func (d decoder) below(name string) decoder {
	d.path += "." + name
	return d
}

// isNotForStorage is false for an unknown key, which may be a misspelling of database.
func isNotForStorage(e entry) bool {
	return slices.ContainsFunc(fieldsOf(reflect.TypeFor[Config]()), func(f field) bool {
		return strings.EqualFold(f.key, e.key.Value) && !f.is("storage")
	})
}

// entriesOf returns what n says of a struct's fields.
func (d decoder) entriesOf(n *yaml.Node, parent field, fields []field) ([]entry, error) {
	if n.Kind == yaml.ScalarNode && parent.is("choice") {
		word, err := d.expand(n)
		key := &yaml.Node{Value: word, Line: n.Line}
		return []entry{{key: key, value: &yaml.Node{Kind: yaml.MappingNode, Line: n.Line}}}, err
	}
	if n.Kind != yaml.MappingNode {
		return nil, at(n, `%s must be a map, with "key: value" on each line; its keys are %s`, parent.key, strings.Join(keys(fields), ", "))
	}
	given := entries(n)
	if parent.is("choice") && len(given) != 1 {
		return nil, at(n, "%s takes exactly one key", parent.key)
	}
	return given, nil
}

func unknownKey(n *yaml.Node, fields []field) error {
	// Without a space after the colon, the key runs on into a value that may be secret.
	written, _, _ := strings.Cut(n.Value, ":")
	key, known := strings.ToLower(written), keys(fields)
	if len(known) == 0 {
		return at(n, "unknown key %.64q; nothing can be set here", written)
	}
	if slices.Contains(known, key) {
		return at(n, "put a space after %q", written+":")
	}
	nearest := slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
	var hint string
	if places := placesOf(key, reflect.TypeFor[Config](), "at the top"); len(places) > 0 {
		slices.Sort(places)
		hint = fmt.Sprintf(". Check the indentation: %s goes %s", key, strings.Join(slices.Compact(places), " or "))
	}
	return at(n, "unknown key %.64q; the nearest known here is %q%s", written, nearest, hint)
}

// placesOf says where key is known, in t or below it. The keys of t itself go here.
func placesOf(key string, t reflect.Type, here string) (places []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return placesOf(key, t.Elem(), here)
	case reflect.Struct:
		for _, f := range fieldsOf(t) {
			if f.key == key {
				places = append(places, here)
			}
			places = append(places, placesOf(key, t.FieldByIndex(f.index).Type, "under "+f.key)...)
		}
	}
	return places
}

type entry struct {
	key, value *yaml.Node
	merged     bool
}

// entries lists a mapping's own pairs and then those that "<<" brings in, so
// that the first with any key is the one that counts.
func entries(mapping *yaml.Node) []entry {
	var own, merged []entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		if key.Tag != "!!merge" {
			own = append(own, entry{key: key, value: value})
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range sources {
			for _, e := range entries(resolve(source)) {
				merged = append(merged, entry{e.key, e.value, true})
			}
		}
	}
	return append(own, merged...)
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool      { return n.Tag == "!!null" }
func isEmptyList(n *yaml.Node) bool { return n.Kind == yaml.SequenceNode && len(n.Content) == 0 }
