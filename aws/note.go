package aws

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/fetchlog"
)

// Login tools note when their keys expire under these names. The SDK reads none of them.
var (
	noteVariables = []string{"AWS_CREDENTIAL_EXPIRATION", "AWS_SESSION_EXPIRATION", "AWSUME_EXPIRATION"}
	noteSettings  = []string{"x_security_token_expires", "aws_expiration", "aws_session_expiration", "expiration"}
)

// longestNote is far more than any date needs.
const longestNote = 128

// A note is one such variable or setting.
type note struct{ name, text string }

// noteDate splits a date into its day, its time and its zone, if it has one.
var noteDate = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ] *(\d\d:\d\d:\d\d(?:[.,]\d+)?) *(?:(Z|UTC|GMT)|([+-]\d\d):?(\d\d)(?: [A-Z]+)?)?$`)

// readings returns the times that the note can mean, earliest first. A date
// with no zone has two, since some tools write local time and others UTC.
func (n note) readings(here *time.Location) []time.Time {
	if len(n.text) > longestNote {
		return nil
	}
	text := strings.ToUpper(strings.Trim(n.text, " \t\r\n\"'"))
	if seconds, err := strconv.ParseUint(text, 10, 33); err == nil && len(text) == len("1700000000") {
		return []time.Time{time.Unix(int64(seconds), 0)}
	}
	m := noteDate.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	clock, zone := m[1]+"T"+m[2], "Z"
	if m[4] != "" {
		zone = m[4] + ":" + m[5]
	}
	t, err := time.Parse(time.RFC3339, clock+zone)
	if err != nil {
		return nil
	}
	local := time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), here)
	switch {
	case m[3] != "" || m[4] != "" || local.Equal(t):
		return []time.Time{t}
	case local.Before(t):
		return []time.Time{local, t}
	}
	return []time.Time{t, local}
}

// expiry returns the first reading that is still to come, or else the last.
// It is zero if the note cannot be read.
func (n note) expiry(now time.Time) (t time.Time, guess bool) {
	readings := n.readings(now.Location())
	for _, t = range readings {
		if t.After(now) {
			break
		}
	}
	return t, len(readings) > 1
}

// warnIfUnreadable does not quote the note, which may be a misplaced secret.
func (n note) warnIfUnreadable(ctx context.Context) {
	if n.text != "" && n.readings(time.UTC) == nil {
		fetchlog.From(ctx).WarnContext(ctx, "ignoring an expiry that is not a date like 2030-01-02T15:04:05Z", "setting", n.name)
	}
}
