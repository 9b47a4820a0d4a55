package ciconfig

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Many keywords have a short form and a long one. The types here read both.

// A list may be written as its one item, and has nested lists where !reference was used.
type list[T any] []T

func (l *list[T]) UnmarshalYAML(node *yaml.Node) error {
	switch {
	case node.Tag == "!reference": // Only a file as it is written still has one.
		return nil
	case node.Kind != yaml.SequenceNode:
		*l = make([]T, 1)
		return node.Decode(&(*l)[0])
	}
	var lists []list[T]
	err := node.Decode(&lists)
	*l = slices.Concat(lists...)
	return err
}

type rules []rule

func (r *rules) UnmarshalYAML(node *yaml.Node) error { return (*list[rule])(r).UnmarshalYAML(node) }

// files are those that "changes" or "exists" asks about.
type files struct {
	Paths     list[string]
	CompareTo string `yaml:"compare_to"`
}

func (f *files) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return node.Decode(&f.Paths)
	}
	type long files
	return node.Decode((*long)(f))
}

func (f *filter) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return node.Decode((*list[string])(&f.Refs))
	}
	type long filter
	return node.Decode((*long)(f))
}

// allowFailure is false if only some exit codes are allowed.
type allowFailure bool

func (a *allowFailure) UnmarshalYAML(node *yaml.Node) error {
	*a = node.Value == "true"
	return nil
}

type variable string

func (v *variable) UnmarshalYAML(node *yaml.Node) (err error) {
	long := struct{ Value string }{node.Value}
	if node.Kind == yaml.MappingNode {
		err = node.Decode(&long)
	}
	*v = variable(long.Value)
	return err
}

type include struct {
	Local, Project, Remote, Template, Component string
	Rules                                       rules
}

func (i *include) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		if IsURL(node.Value) {
			i.Remote = node.Value
		}
		return nil // It has no rules.
	}
	type long include
	return node.Decode((*long)(i))
}

// IsURL reports whether GitLab fetches the configuration at a location from the web.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "https://") || strings.HasPrefix(location, "http://")
}

func (i *include) rules() rules { return job{Rules: i.Rules}.rules() }

func (i *include) name() string { return cmp.Or(i.Local, i.Project, i.Remote, i.Template, i.Component) }

// A trigger starts a child pipeline if it includes files, and otherwise one of another project.
type trigger struct {
	Include list[yaml.Node]
	// Strategy is set if the job waits for that pipeline, and fails with it.
	Strategy string
}

func (t *trigger) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	type long trigger
	return node.Decode((*long)(t))
}

// files returns the includes as they are written, without those that are a job's artifact.
func (t *trigger) files() (files []json.RawMessage) {
	for _, node := range t.Include {
		var (
			generated struct{ Artifact string }
			written   any
		)
		if node.Decode(&generated) == nil && generated.Artifact != "" || node.Decode(&written) != nil {
			continue
		}
		if file, err := json.Marshal(written); err == nil {
			files = append(files, file)
		}
	}
	return files
}
