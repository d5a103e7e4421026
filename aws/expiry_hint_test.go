package aws_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
)

// Virtual time starts at 2000-01-01T00:00:00Z.
var threeOClock = time.Date(2000, 1, 1, 3, 0, 0, 0, time.UTC)

func (w *world) expiryFrom(notes ...string) (expiry time.Time, assumed bool) {
	w.save(w.Issue(12*time.Hour), notes...)
	token, err := aws.Default(w.options()...).Token(w.t.Context())
	require.NoError(w.t, err)
	return token.Expiry.UTC(), token.ExpiryAssumed
}

func TestNotesAsToolsWriteThem(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		for _, note := range []string{
			"x_security_token_expires = 2000-01-01T04:00:00+01:00",
			"aws_expiration=2000-01-01T03:00:00.000Z",
			"aws_session_expiration = 2000-01-01T03:00:00+0000",
			"expiration = 2000-01-01 03:00:00+00:00",
			"expiration = 1999-12-31 22:00:00 -0500 EST",
			"Expiration : '2000-01-01t03:00:00z'",
			"expiration = 2000-01-01 03:00:00 UTC",
			"expiration = 2000-01-01T03:00Z",
			"expiration = 2000/01/01 05:00:00+02",
			"expiration = 2000-01-01 00:00:00 -0300 -03 m=+3600.1",
			"expiration = Sat, 01 Jan 2000 03:00:00 GMT",
			"expiration = 1/1/2000 3:00:00 AM +00:00",
			"expiration = Sat Jan  1 03:00:00 UTC 2000",
			"expiration = 1999-01-01T00:00:00Z\naws_expiration = 2000-01-01T03:00:00Z",
			"aws_expiration = 2000-01-01T03:00:00Z\n[other]\naws_expiration = 2000-01-01T09:00:00Z",
		} {
			expiry, assumed := w.expiryFrom(note)
			assert.Equal(t, threeOClock, expiry, note)
			assert.False(t, assumed, note)
		}
		for _, number := range []string{"1800000000", "1800000000000", "1800000000.25"} {
			expiry, _ := w.expiryFrom("expiration = " + number)
			assert.EqualValues(t, 1800000000, expiry.Unix(), number)
		}
	})
}
