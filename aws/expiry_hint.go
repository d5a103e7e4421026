package aws

import (
	"context"
	"time"

	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/tokensource"
)

// Login tools record when their keys expire under these names. The SDK reads none of them.
var (
	expiryVariables = []string{"AWS_CREDENTIAL_EXPIRATION", "AWS_SESSION_EXPIRATION", "AWSUME_EXPIRATION"}
	expirySettings  = []string{"x_security_token_expires", "aws_expiration", "aws_session_expiration", "expiration"}
)

// An expiryHint is one such variable or setting.
type expiryHint struct{ name, text string }

// expiry returns the first reading that is still to come, or else the last. A
// date with no zone has two, since some tools write local time and others UTC.
// It is zero if the expiry hint cannot be read.
func (n expiryHint) expiry(now time.Time) (t time.Time, guess bool) {
	stated, err := date.Parse(n.text)
	if err != nil {
		return time.Time{}, false
	}
	readings := stated.In(time.UTC, now.Location())
	return date.Next(readings, now), len(readings) > 1
}

// check says why the expiry hint cannot be read. An empty one is no fault.
func (n expiryHint) check() error {
	if n.text == "" {
		return nil
	}
	_, err := date.Parse(n.text)
	return err
}

// warnIfUnreadable does not quote the expiry hint, which may be a misplaced secret.
func (n expiryHint) warnIfUnreadable(ctx context.Context) {
	if err := n.check(); err != nil {
		tokensource.Logger(ctx).WarnContext(ctx, "ignoring an expiry that is not a date like 2030-01-02T15:04:05Z", "setting", n.name, "reason", "it "+err.Error())
	}
}
