//go:build unix

package cli

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readLocal(t *testing.T, zone, local string, now, exp time.Time) time.Time {
	t.Helper()
	doc := document{expiryFields: expiryFields{ExpiresOn: scalar(local)}}
	got, err := doc.expiry(output{started: now, zone: zoneOf([]string{"TZ=UTC", "TZ=" + zone})}, exp, time.Time{})
	require.NoError(t, err)
	return got.UTC()
}

func TestRepeatedHour(t *testing.T) {
	at := func(hour, minute int) time.Time { return time.Date(2026, 11, 1, hour, minute, 0, 0, time.UTC) }
	for name, c := range map[string]struct{ now, exp, want time.Time }{
		"both to come":         {now: at(5, 0), want: at(5, 30)},
		"first has passed":     {now: at(6, 0), want: at(6, 30)},
		"both have passed":     {now: at(7, 0), want: at(6, 30)},
		"exp picks the second": {now: at(5, 0), exp: at(6, 31), want: at(6, 30)},
		"exp picks the first":  {now: at(5, 0), exp: at(5, 29), want: at(5, 30)},
		"az in another zone":   {now: at(9, 0), exp: at(9, 30), want: at(9, 30)},
	} {
		assert.Equal(t, c.want, readLocal(t, ":America/New_York", "2026-11-01 01:30:00.000000", c.now, c.exp), name)
	}
}

func TestSkippedHourIsReadEarly(t *testing.T) {
	now := time.Date(2026, 3, 8, 6, 0, 0, 0, time.UTC)
	assert.Equal(t, now.Add(30*time.Minute), readLocal(t, "America/New_York", "2026-03-08 02:30:00.000000", now, time.Time{}))
}

func TestLocalTimeIsRightAsTheClocksChange(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Australia/Sydney", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Kiritimati", "America/St_Johns"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		for _, now := range aroundChanges(zone) {
			want := now.Add(20 * time.Minute)
			doc := document{expiryFields: expiryFields{ExpiresOn: scalar(want.In(zone).Format(time.DateTime))}}
			got, err := doc.expiry(output{started: now, zone: zone}, time.Time{}, time.Time{})
			if err != nil || !got.Equal(want) {
				t.Fatalf("%s: got %v, %v; want %v", name, got, err, want)
			}
		}
	}
}

// aroundChanges returns one ordinary moment, and many in the two days around
// each of zone's changes in 2026.
func aroundChanges(zone *time.Location) []time.Time {
	moments := []time.Time{time.Date(2026, 1, 1, 0, 0, 0, 0, zone)}
	for _, change := moments[0].ZoneBounds(); change.Year() == 2026; _, change = change.ZoneBounds() {
		for d := -25 * time.Hour; d < 25*time.Hour; d += 10 * time.Minute {
			moments = append(moments, change.Add(d))
		}
	}
	return moments
}
