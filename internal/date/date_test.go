package date_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/date"
)

var expiry = time.Date(2027, 3, 4, 20, 1, 28, 0, time.UTC)

// instants all stand for expiry.
var instants = []string{
	"2027-03-04T20:01:28Z", "2027-03-04t20:01:28z", " '2027-03-04T20:01:28.000Z'\r\n", "2027-03-04T20:01:28,0000000+00:00",
	"2027-03-05T01:31:28+0530", "2027-03-04 15:01:28-05", "2027-03-04 21:01:28 +01:00", "2027/03/04 20:01:28 GMT",
	"2027-03-04T20:01:28UTC", "2027-03-04 20:01:28 UTC", "2027-03-04  20:01:28 UTC+00:00", "20270304T200128Z",

	"1804190488", `"1804190488"`, "1804190488.75", "1.804190488e9", "1804190488000", "1804190488000000", "1804190488000000000",
	"/Date(1804190488000)/", `\/Date(1804190488000-0500)\/`,

	"Thu, 04 Mar 2027 20:01:28 GMT", "Thursday, 04-Mar-27 20:01:28 GMT", "Thu, 4 Mar 2027 12:01:28 -0800",
	"Thu Mar  4 20:01:28 UTC 2027", "Thu Mar  4 08:01:28 PM UTC 2027", "Thu 04 Mar 2027 08:01:28 PM UTC", // date(1)
	"Thu Mar 4 21:01:28 2027 +0100", "Thu Mar 04 21:01:28 +0100 2027", "Mar  4 20:01:28 2027 GMT", // git, Ruby, OpenSSL
	"2027-03-04 21:01:28 +0100 CET", "2027-03-04 17:01:28 -0300 -03 m=+3600.1", // Go
	"2027-03-04T21:01:28+01:00[Europe/Berlin]", "2027-03-04T20:01:28Z[UTC]", // Java
	"Thu Mar 04 2027 21:01:28 GMT+0100 (Central European Standard Time)", // JavaScript
	"3/4/2027 8:01:28 PM +00:00", "03/04/2027 20:01:28 +00:00",           // App Service on Windows and on Linux
	"3/4/2027 8:01:28\u202fPM +00:00", "04.03.2027 21:01:28 +01:00", // .NET with ICU, and in German
}

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	d, err := date.Parse(text)
	require.NoError(t, err, text)
	at, ok := d.Instant()
	require.True(t, ok, text)
	return at
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	require.NoError(t, err)
	return location
}

func TestEverySpellingGivesOneInstant(t *testing.T) {
	for _, text := range instants {
		assert.Equal(t, expiry, instant(t, text), text)
	}
}

func TestDaysAndClocksAtTheirEdges(t *testing.T) {
	for text, want := range map[string]string{
		"2027-03-04T20:01Z":              "2027-03-04T20:01:00Z",
		"2027-03-04T20:01:28.123456789Z": "2027-03-04T20:01:28.123456789Z",
		"1804190488250":                  "2027-03-04T20:01:28.25Z",
		"3/4/2027 12:01:28 AM +00:00":    "2027-03-04T00:01:28Z",
		"3/4/2027 20:01:28 PM +00:00":    "2027-03-04T20:01:28Z",
		"3/4/2027 12:01:28 PM +00:00":    "2027-03-04T12:01:28Z",
		"3/14/2027 8:01:28 PM -05:00":    "2027-03-15T01:01:28Z",
		"14/03/2027 20:01:28 +00:00":     "2027-03-14T20:01:28Z",
		"3/3/2027 20:01:28 +01:00":       "2027-03-03T19:01:28Z",
	} {
		assert.Equal(t, want, instant(t, text).Format(time.RFC3339Nano), text)
	}
}

func TestADateWithNoZoneIsReadInTheCallersZone(t *testing.T) {
	for _, text := range []string{
		"2027-03-04 21:01:28.000000", "2027-03-04T21:01:28", "Thu Mar  4 21:01:28 2027", "Thursday, March 4, 2027 9:01:28 PM",
	} {
		d, err := date.Parse(text)
		require.NoError(t, err, text)
		_, zoned := d.Instant()
		assert.False(t, zoned, text)
		assert.Equal(t, []time.Time{expiry}, d.In(zone(t, "Europe/Berlin")), text)
		assert.Equal(t, []time.Time{expiry, expiry.Add(time.Hour)}, d.In(time.UTC, zone(t, "Europe/Berlin"), time.UTC), text)
	}
}

func TestTheHoursThatClocksRepeatAndSkip(t *testing.T) {
	in := func(text string) []time.Time {
		d, err := date.Parse(text)
		require.NoError(t, err)
		return d.In(zone(t, "America/New_York"))
	}
	first, second := instant(t, "2026-11-01T05:30Z"), instant(t, "2026-11-01T06:30Z")
	repeated := in("2026-11-01 01:30:00")
	assert.Equal(t, []time.Time{first, second}, repeated)
	assert.Equal(t, first, date.Next(repeated, first.Add(-time.Minute)))
	assert.Equal(t, second, date.Next(repeated, first))
	assert.Equal(t, second, date.Next(repeated, second.Add(time.Hour)))

	assert.Equal(t, []time.Time{instant(t, "2026-03-08T06:30Z")}, in("2026-03-08 02:30:00"))
	assert.Equal(t, []time.Time{first}, in("2026-11-01 01:30:00-04:00"))
}

func TestAnErrorNamesItsCauseAndQuotesNothing(t *testing.T) {
	for cause, texts := range map[string][]string{
		"its day or its month": {"3/4/2027 8:01:28 PM", "03/04/2027 20:01:28 +01:00", "01/07/2099 11:00"},
		"abbreviation":         {"2027-03-04 20:01:28 CST", "Thu Mar  4 20:01:28 IST 2027"},
		"out of range":         {"2027-02-30T20:01:28Z", "2027-03-04T25:01:28Z", "2027-03-04T20:01:28+99:99", "3/14/2027 20:01 AM", "13/13/2027 20:01"},
		"seconds since 1970": {
			"", "soon", "3600", "-1804190488", "20270304", "20270304200128", "NaN", "Inf", "2027-03-04", "20:01:28",
			"2027-03-04T20:01:28Z" + strings.Repeat(" x", 1<<20),
		},
	} {
		for _, text := range texts {
			_, err := date.Parse(text)
			if assert.ErrorContains(t, err, cause, text) && text != "" {
				assert.NotContains(t, err.Error(), text)
			}
		}
	}
}

func TestLifetimes(t *testing.T) {
	const year, longest = 365 * 24 * time.Hour, (1<<31 - 1) * time.Second
	for text, want := range map[string]time.Duration{
		"3599": 3599 * time.Second, `" 3599 "`: 3599 * time.Second, "3599.5": 3599500 * time.Millisecond, "3.6e3": time.Hour,
		"3600s": time.Hour, "1h30m": 90 * time.Minute,
		"": 0, "0": 0, "0.0": 0,
		"315360000": 10 * year, "1576800000": 50 * year, "1e300": longest, "99999999999999999999": longest,

		"1804190488": time.Hour, "1804190488000": time.Hour, "2027-03-04T20:01:28Z": time.Hour,
		"1804100000": 0, // a day ago
	} {
		got, err := date.Lifetime(text, expiry.Add(-time.Hour))
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"NaN", "soon", "2027-03-04 20:01:28", "-1", "-1h"} {
		_, err := date.Lifetime(text, expiry)
		require.ErrorContains(t, err, "not a positive number", text)
		assert.Equal(t, text[0] == '-', errors.Is(err, date.ErrNegative), text)
	}
}

func TestALifetimeIsNoDateToAClockThatWasNeverSet(t *testing.T) {
	got, err := date.Lifetime("3600", time.Unix(60, 0))
	require.NoError(t, err)
	assert.Equal(t, time.Hour, got)
}

func FuzzParse(f *testing.F) {
	for _, text := range instants {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lifetime, _ := date.Lifetime(text, expiry)
		assert.GreaterOrEqual(t, lifetime, time.Duration(0))

		d, err := date.Parse(text)
		if standard, notStandard := time.Parse(time.RFC3339, text); notStandard == nil && len(text) < 100 {
			require.NoError(t, err)
			assert.Equal(t, []time.Time{standard.UTC()}, d.In())
		}
		if err != nil {
			return
		}
		for _, reading := range d.In(time.UTC, time.FixedZone("", 3600)) {
			if year := reading.Year(); 0 <= year && year <= 9999 {
				assert.Equal(t, reading, instant(t, reading.Format(time.RFC3339Nano)))
			}
		}
	})
}
