package config

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// JSONSchema describes sq.yaml to editors. It is made from the structs and tags that
// [Parse] goes by, so a new key needs nothing here. It has each key's form, and
// none of the rules between keys.
func JSONSchema() []byte {
	root := describe(reflect.ValueOf(&Config{}).Elem(), field{})
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "sq.yaml"
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		panic(err) // a schema holds nothing that JSON cannot
	}
	return append(text, '\n')
}

// A schema is the part of JSON Schema that the file needs.
type schema struct {
	Dialect    string             `json:"$schema,omitempty"`
	Title      string             `json:"title,omitempty"`
	Type       []string           `json:"type,omitempty"`
	Default    any                `json:"default,omitempty"`
	Enum       []string           `json:"enum,omitempty"`
	Pattern    string             `json:"pattern,omitempty"`
	Minimum    *int               `json:"minimum,omitempty"`
	AnyOf      []*schema          `json:"anyOf,omitempty"`
	Items      *schema            `json:"items,omitempty"`
	MinItems   int                `json:"minItems,omitempty"`
	Required   []string           `json:"required,omitempty"`
	Properties map[string]*schema `json:"properties,omitempty"`
	// Others is a *schema, or false.
	Others        any `json:"additionalProperties,omitempty"`
	MinProperties int `json:"minProperties,omitempty"`
	MaxProperties int `json:"maxProperties,omitempty"`
}

const (
	// A value of any form may be left to a variable or a file.
	variablePattern = `\$\{` + sourcePattern + `\}`
	durationPattern = `^( *[0-9]*\.?[0-9]+ *(ns|us|µs|ms|s|m|h|d))+$|` + variablePattern
)

// describe follows [decoder.decode]. v holds the default.
func describe(v reflect.Value, f field) *schema {
	switch v.Kind() {
	case reflect.Pointer:
		return describe(reflect.New(v.Type().Elem()).Elem(), f)
	case reflect.Struct:
		return describeStruct(v, f)
	case reflect.Slice:
		s := &schema{Type: []string{"array"}, Items: describe(reflect.New(v.Type().Elem()).Elem(), field{})}
		if f.is("required") {
			s.MinItems = 1
		}
		return s
	case reflect.Map:
		return &schema{Type: []string{"object"}, Others: describe(reflect.New(v.Type().Elem()).Elem(), field{})}
	default:
		return describeScalar(v, f)
	}
}

func describeStruct(v reflect.Value, parent field) *schema {
	if t, ok := v.Addr().Interface().(defaulter); ok {
		t.setDefaults()
	}
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Others: false}
	var bare []string // the keys that take no value
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.index)
		property := describe(value, f)
		if s.Properties[f.key] = property; f.is("required") {
			s.Required = append(s.Required, f.key)
		} else {
			property.Type = append(property.Type, "null")
		}
		if value.Type() == reflect.TypeFor[*struct{}]() {
			bare = append(bare, f.key)
		}
	}
	if _, ok := v.Addr().Interface().(switchable); ok {
		s.Type, s.AnyOf = append(s.Type, "string"), wordsOr([]string{"off"}, "object", "null")
	}
	if parent.is("choice") {
		s.Type, s.AnyOf = append(s.Type, "string"), wordsOr(bare, "object", "null")
		s.MinProperties, s.MaxProperties = 1, 1
	}
	return s
}

func describeScalar(v reflect.Value, f field) *schema {
	s := &schema{Pattern: variablePattern}
	if !v.IsZero() {
		s.Default = v.Interface()
	}
	switch words := strings.Fields(f.tag.Get("oneof")); {
	case v.Type() == reflect.TypeFor[time.Duration]():
		s.Type, s.Pattern = []string{"string"}, durationPattern
		if d, ok := s.Default.(time.Duration); ok {
			s.Default = d.String()
		}
	case v.CanInt():
		least, _ := strconv.Atoi(f.tag.Get("min")) // 0 without the tag
		s.Type, s.Minimum = []string{"integer", "string"}, &least
		if f.is("auto") {
			s.Default, s.Pattern, s.AnyOf = "auto", "", wordsOr([]string{"auto"}, "integer", "null")
		}
	case v.Kind() == reflect.Bool:
		s.Type = []string{"boolean", "string"}
	case v.CanFloat():
		s.Type = []string{"number", "string"}
	case len(words) > 0:
		s.Type, s.Pattern, s.AnyOf = []string{"string"}, "", wordsOr(words, "null")
	default:
		// YAML takes `command: true` for a boolean and `branch: 1.10` for a number.
		s.Type, s.Pattern = []string{"string", "number", "boolean"}, ""
	}
	return s
}

// wordsOr allows one of the words, a variable, or a value of one of the types.
func wordsOr(words []string, types ...string) []*schema {
	return []*schema{{Enum: words}, {Type: append([]string{"string"}, types...), Pattern: variablePattern}}
}
