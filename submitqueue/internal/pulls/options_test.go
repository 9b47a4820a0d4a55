package pulls

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

func TestReadOptions(t *testing.T) {
	for words, want := range map[string]Options{
		"":                                {},
		"hotfix, merge":                   {Strategy: entity.Merge, Hotfix: true},
		"--strategy squash --priority=-2": {Strategy: entity.Squash, Priority: new(int32(-2))},
		"priority: 0":                     {Priority: new(int32(0))},
	} {
		got, err := readOptions(forge.Order{Words: words})
		require.NoError(t, err)
		assert.Equal(t, want, got, words)
	}
	for words, why := range map[string]string{
		"squash merge": "both squash and merge", "priority high": `"high" is not a priority`, "priority 99999999999": "is not a priority",
		"priority": `"priority" is not understood`, "5": `"5" is not understood`, "hotfix=false": `"false" is not understood`,
	} {
		_, err := readOptions(forge.Order{Words: words})
		assert.ErrorContains(t, err, why)
	}
}

func TestABotOrdersAHotfixOnlyIfItIsListed(t *testing.T) {
	q := queueHandler{forge: &forge.Target{Bots: []string{"renovate[bot]"}}}
	allowed := func(by, words string) bool {
		_, err := q.checkOptions(forge.Order{By: "github:" + by, Words: words})
		return err == nil
	}
	assert.True(t, allowed("ada", "hotfix"))
	assert.False(t, allowed("renovate[bot]", "hotfix"))
	assert.True(t, allowed("renovate[bot]", "squash priority -1"))

	q.cfg.Hotfixers = []string{"Renovate[bot]"}
	assert.True(t, allowed("renovate[bot]", "hotfix"))
	assert.False(t, allowed("ada", "priority 1"))
}
