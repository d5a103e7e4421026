package aws

import (
	"cmp"
	"context"
	"net/http"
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

var (
	// noteDate splits a date into its day, its minute, its seconds and its zone, if it has one.
	noteDate = regexp.MustCompile(`^(\d{4}[-/]\d\d[-/]\d\d)[T ] *(\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? *(?:(Z|UTC|GMT)|([+-]\d\d)(?::?(\d\d))?(?: .*)?)?$`)

	// noteNumber finds the seconds in a Unix time, which may be in milliseconds or have a fraction.
	noteNumber = regexp.MustCompile(`^(\d{10})(?:\d{3}|\.\d+)?$`)

	// noteLayouts are those of HTTP and of "date -u".
	noteLayouts = []string{http.TimeFormat, "Mon Jan _2 15:04:05 UTC 2006"}
)

// readings returns the times that the note can mean, earliest first. A date
// with no zone has two, since some tools write local time and others UTC.
func (n note) readings(here *time.Location) []time.Time {
	if len(n.text) > longestNote {
		return nil
	}
	text := strings.ToUpper(strings.Trim(n.text, " \t\r\n\"'"))
	if m := noteNumber.FindStringSubmatch(text); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64) // ten digits fit
		return []time.Time{time.Unix(seconds, 0)}
	}
	for _, layout := range noteLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return []time.Time{t}
		}
	}
	m := noteDate.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	clock, zone := strings.ReplaceAll(m[1], "/", "-")+"T"+m[2]+cmp.Or(m[3], ":00"), "Z"
	if m[5] != "" {
		zone = m[5] + ":" + cmp.Or(m[6], "00")
	}
	t, err := time.Parse(time.RFC3339, clock+zone)
	if err != nil {
		return nil
	}
	local := time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), here)
	switch {
	case m[4] != "" || m[5] != "" || local.Equal(t):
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

func (n note) unreadable() bool { return n.text != "" && n.readings(time.UTC) == nil }

// warnIfUnreadable does not quote the note, which may be a misplaced secret.
func (n note) warnIfUnreadable(ctx context.Context) {
	if n.unreadable() {
		fetchlog.From(ctx).WarnContext(ctx, "ignoring an expiry that is not a date like 2030-01-02T15:04:05Z", "setting", n.name)
	}
}
