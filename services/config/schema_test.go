package config_test

import (
	"bytes"
	"encoding/json"
	"os"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/services/config"
)

// compiled also checks the schema against that of its dialect.
var compiled = sync.OnceValues(func() (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(config.JSONSchema()))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("sq.schema.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("sq.schema.json")
})

// validate judges a file as an editor would.
func validate(t *testing.T, text string) error {
	t.Helper()
	schema, err := compiled()
	require.NoError(t, err)
	var document any
	require.NoError(t, yaml.Unmarshal([]byte(text), &document))
	return schema.Validate(document)
}

func TestTheSchemaAndTheLoaderAgree(t *testing.T) {
	t.Setenv("TWO", "2")
	t.Setenv("WORD", "go")
	t.Setenv("ORDER", "fifo")
	for more, valid := range map[string]bool{
		"":                             true,
		"      parallel: ${TWO}":       true,
		"      timeout: 1h 30m":        true,
		"      timeout: ${TWO}.5s":     true,
		"    keep: 30d":                true,
		"      retries: auto":          true,
		"      retries: many":          false,
		"      retries: -1":            false,
		"      retries: 0":             true,
		"      env: {A: 1}":            true,
		"    branch: 1.10":             true,
		"    order: ${ORDER}":          true,
		"    order:":                   true,
		"    stovepipe:":               true,
		"    analyzer: go":             true,
		"    analyzer: {go: {}}":       true,
		"    analyzer: ${WORD}":        true,
		"    scorer: {constant: 0.9}":  true,
		"    stovepipe: {command: ls}": true,

		"      parallels: 2":                 false,
		"      parallel: 0":                  false,
		"      parallel: 1.5":                false,
		"      parallel: many":               false,
		"      timeout: 60":                  false,
		"      timeout: 1w":                  false,
		"      env: [A]":                     false,
		"    order: lifo":                    false,
		"    branch: [main]":                 false,
		"    analyzer: bazel":                false,
		"    analyzer: command":              false,
		"    analyzer: {}":                   false,
		"    analyzer: {go: {}, all: {}}":    false,
		"    analyzer: {tango: {}}":          false,
		"    scorer: {constant: high}":       false,
		"    stovepipe: {auto_revert: sure}": false,
		"  - {name: other}":                  false,
		"tls: {cert: a.pem, key: }":          false,
		"tokens: {name: ci}":                 false,
	} {
		_, err := config.Parse([]byte(minimal+more), ".")
		assert.Equal(t, valid, err == nil, "the loader, on %q: %v", more, err)
		err = validate(t, minimal+more)
		assert.Equal(t, valid, err == nil, "the schema, on %q: %v", more, err)
	}
	assert.Error(t, validate(t, "queues: []"))
}

func TestTheSchemaAcceptsTheComposeFilesConfig(t *testing.T) {
	text, err := os.ReadFile("../../deploy/compose/sq.yaml")
	require.NoError(t, err)
	assert.NoError(t, validate(t, string(text)))
}

func TestTheSchemaHasTheLoadersDefaults(t *testing.T) {
	type node struct {
		Default    any
		Items      *node
		Properties map[string]node
	}
	var root node
	require.NoError(t, json.Unmarshal(config.JSONSchema(), &root))
	queue, loaded := root.Properties["queues"].Items.Properties, parse(t, minimal).Queues[0]
	assert.EqualValues(t, loaded.Strategy, queue["strategy"].Default)
	assert.EqualValues(t, loaded.Build.Parallel, queue["build"].Properties["parallel"].Default)
	assert.Equal(t, loaded.Build.Timeout.String(), queue["build"].Properties["timeout"].Default)
}
