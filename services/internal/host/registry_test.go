package host

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/services/config"
)

func keysThatAre[T any](trait string) (keys []string) {
	for _, f := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if slices.Contains(strings.Fields(f.Tag.Get("is")), trait) {
			keys = append(keys, f.Tag.Get("yaml"))
		}
	}
	return keys
}

func TestEveryForgeAndRunnerOfTheConfigHasARow(t *testing.T) {
	assert.ElementsMatch(t, keysThatAre[config.Queue]("forge"), slices.Collect(maps.Keys(forges)))
	assert.ElementsMatch(t, keysThatAre[config.Build]("runner"), slices.Collect(maps.Keys(runners)))
}
