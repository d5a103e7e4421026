package aws

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzExpiryHint(f *testing.F) {
	for _, seed := range []string{"2030-01-02T15:04:05.123Z", "'2030-01-02 15:04:05'", "1800000000", "2030-13-02T15:04:05+99:99"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, now := range []time.Time{time.Unix(0, 0), time.Unix(1<<40, 0)} { // for the first reading, and the last
			reading, _ := expiryHint{text: text}.expiry(now.In(time.FixedZone("", 3600)))
			if reading.Year() < 0 || reading.Year() > 9999 {
				continue // RFC 3339 cannot write it
			}
			again, guess := expiryHint{text: reading.Format(time.RFC3339Nano)}.expiry(now)
			require.False(t, guess)
			assert.True(t, reading.Equal(again))
		}
	})
}

func FuzzFlattenedError(f *testing.F) {
	for _, seed := range []string{"", "operation error S3: CreateSession, response error StatusCode: 000, ", "StatusCode: 4"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, after string) {
		require.Error(t, classify(errors.New(after), "hint"))
		reply := replyIn(errors.New("https response error StatusCode: 403, RequestID: 1, HostID: 2, api error ExpiredToken: " + after))
		assert.Equal(t, 403, reply.status)
		assert.Equal(t, "ExpiredToken", reply.code)
	})
}

func FuzzProcessReply(f *testing.F) {
	for _, seed := range []string{`{"Version":1,"AccessKeyId":"A","SecretAccessKey":"S","Expiration":"2030-01-02T15:04:05Z"}`, `note {"Version":"`, `{"":[]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stdout string) {
		const marker = "wJ4lr9XUt2nFEM1K7mDe"
		got, err := readProcessReply([]byte(strings.ReplaceAll(stdout, "S", marker)))
		if err != nil {
			assert.NotContains(t, err.Error(), marker)
		} else {
			assert.NotEmpty(t, got.Value.SecretAccessKey)
		}
		if got, err = readProcessReply([]byte(stdout)); err == nil {
			assert.NotEmpty(t, got.Value.AccessKeyID)
			assert.NotEmpty(t, got.Value.SecretAccessKey)
		}
	})
}

func TestDateWithNoZoneMayBeLocalOrUTC(t *testing.T) {
	n, utc := expiryHint{text: "2030-01-02 15:00:00"}, time.Date(2030, 1, 2, 15, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		east      int // hours
		now, want time.Duration
		guess     bool
	}{
		{0, -time.Hour, 0, false},
		{2, -3 * time.Hour, -2 * time.Hour, true},
		{2, -time.Hour, 0, true},
		{-5, time.Hour, 5 * time.Hour, true},
		{-5, 6 * time.Hour, 5 * time.Hour, true},
	} {
		expiry, guess := n.expiry(utc.Add(c.now).In(time.FixedZone("", c.east*3600)))
		assert.Equal(t, c.want, expiry.Sub(utc), "%+v", c)
		assert.Equal(t, c.guess, guess, "%+v", c)
	}
}
