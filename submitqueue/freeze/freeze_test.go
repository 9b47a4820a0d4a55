package freeze

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func utc(t *testing.T, text string) time.Time {
	parsed, err := time.Parse("2006-01-02 15:04", text)
	require.NoError(t, err)
	return parsed
}

func rule(t *testing.T, from, to, zone string) Rule {
	r, err := NewRule(from, to, zone, from)
	require.NoError(t, err)
	return r
}

// In 2030, Berlin's clocks jump from 02:00 to 03:00 on 31 March, and from 03:00 back to 02:00 on
// 27 October. Both happen at 01:00 UTC.
func TestAFreezeBeginsAndEndsOnTimeWhenTheClocksChange(t *testing.T) {
	const berlin = "Europe/Berlin"
	for name, c := range map[string]struct{ from, to, zone, begins, ends string }{
		"an ordinary weekend":       {"Fri 16:00", "Mon 08:00", berlin, "2030-01-04 15:00", "2030-01-07 07:00"},
		"a weekend an hour shorter": {"Fri 16:00", "Mon 08:00", berlin, "2030-03-29 15:00", "2030-04-01 06:00"},
		"a weekend an hour longer":  {"friday 16:00", " MON  8:00 ", berlin, "2030-10-25 14:00", "2030-10-28 07:00"},
		"a skipped start":           {"Sun 02:30", "Sun 05:00", berlin, "2030-03-31 01:00", "2030-03-31 03:00"},
		"a skipped end":             {"22:00", "02:30", berlin, "2030-03-30 21:00", "2030-03-31 01:00"},
		"a repeated start":          {"02:30", "05:00", berlin, "2030-10-27 00:30", "2030-10-27 04:00"},
		"a repeated end":            {"Sat 22:00", "Sun 02:30", berlin, "2030-10-26 20:00", "2030-10-27 01:30"},
		"once":                      {"2030-12-24 12:00", "2031-01-02 09:00", berlin, "2030-12-24 11:00", "2031-01-02 08:00"},
		"a skipped midnight":        {"Sun 00:00", "Sun 06:00", "America/Havana", "2024-03-10 05:00", "2024-03-10 10:00"},
		"half an hour repeated":     {"01:00", "01:45", "Australia/Lord_Howe", "2024-04-06 14:00", "2024-04-06 15:15"},
	} {
		t.Run(name, func(t *testing.T) {
			schedule, begins, ends := Schedule{rule(t, c.from, c.to, c.zone)}, utc(t, c.begins), utc(t, c.ends)
			assert.Nil(t, State{}.At(schedule, begins.Add(-1)))
			assert.Equal(t, begins, schedule.Next(begins.Add(-time.Hour)).From.UTC())
			for now := begins; now.Before(ends); now = now.Add(15 * time.Minute) {
				f := State{}.At(schedule, now)
				require.NotNil(t, f, now)
				require.Equal(t, []time.Time{begins, ends}, []time.Time{f.From.UTC(), f.Until.UTC()})
			}
			assert.NotNil(t, State{}.At(schedule, ends.Add(-1)))
			assert.Nil(t, State{}.At(schedule, ends))
		})
	}
}

func TestAFreezeThatTheClocksSkipDoesNotHappen(t *testing.T) {
	schedule := Schedule{rule(t, "Sun 02:10", "Sun 02:50", "Europe/Berlin")}
	assert.Equal(t, utc(t, "2030-04-07 00:10"), schedule.Next(utc(t, "2030-03-24 12:00")).From.UTC())
}

func TestFreezesThatTouchEndTogether(t *testing.T) {
	schedule := Schedule{rule(t, "Fri 16:00", "Mon 00:00", "UTC"), rule(t, "20:00", "06:00", "UTC")}
	friday := utc(t, "2030-01-04 12:00")
	state := State{Manual: &Freeze{By: "ada", Reason: "release", From: friday, Until: friday.Add(4 * time.Hour)}}
	assert.Equal(t, "frozen by ada until Mon 7 Jan 2030 06:00 UTC: release", state.At(schedule, friday).String())
	assert.Nil(t, state.At(nil, friday.Add(4*time.Hour)))

	always := append(slices.Clone(schedule), rule(t, "06:00", "20:00", "UTC"))
	assert.Equal(t, "frozen: 06:00", State{}.At(always, friday).String())
}

func TestUnfreezeLiftsOnlyTheFreezesInForce(t *testing.T) {
	schedule, saturday := Schedule{rule(t, "Fri 16:00", "Mon 08:00", "UTC")}, utc(t, "2030-01-05 12:00")
	state := State{Manual: &Freeze{From: saturday}}
	state.Unfreeze(schedule, saturday)
	assert.Nil(t, state.At(schedule, saturday.Add(day)))
	assert.NotNil(t, state.At(schedule, saturday.Add(week)))

	added := append(slices.Clone(schedule), rule(t, "2030-01-01 00:00", "2030-01-10 00:00", "UTC"))
	assert.NotNil(t, state.At(added, saturday), "a rule that is added later counts, whenever its freeze began")
}

func TestParseEndTakesTheNextSuchTime(t *testing.T) {
	now := utc(t, "2030-01-04 12:00").In(time.FixedZone("", 3600)) // a Friday, at 13:00
	for text, want := range map[string]string{
		"18:00": "2030-01-04 17:00", "13:00": "2030-01-05 12:00", "Fri 09:00": "2030-01-11 08:00", "2029-12-31 10:00": "2029-12-31 09:00",
	} {
		end, err := ParseEnd(text, now)
		require.NoError(t, err)
		assert.Equal(t, utc(t, want), end.UTC(), text)
	}
}

func TestABadRuleNamesItsFault(t *testing.T) {
	for why, c := range map[string][3]string{
		`"Fr 16:00" is not a time`:           {"Fr 16:00", "Mon 08:00", "UTC"},
		`"Mon 24:00" is not a time`:          {"Fri 16:00", "Mon 24:00", "UTC"},
		`"2030-12-24" is not a time`:         {"2030-12-24", "2030-12-27", "UTC"},
		"must have the same form":            {"Fri 16:00", "08:00", "UTC"},
		"begins and ends":                    {"Fri 16:00", "friday 16:00", "UTC"},
		"before it begins":                   {"2030-12-24 12:00", "2030-01-02 09:00", "UTC"},
		`"Europe/Berlim" is not a time zone`: {"16:00", "08:00", "Europe/Berlim"},
		`"Local" is not a time zone`:         {"16:00", "08:00", "Local"},
		`"localtime" is not a time zone`:     {"16:00", "08:00", "localtime"},
	} {
		_, err := NewRule(c[0], c[1], c[2], "")
		assert.ErrorContains(t, err, why)
	}
}
