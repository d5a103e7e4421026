package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/date"
)

var errNoZone = errors.New("is not a date with a time zone, such as 2026-07-01T11:00:00Z")

// expiryFields are the names under which tools state an expiry.
type expiryFields struct {
	ExpiresOnEpoch scalar `json:"expires_on"` // az from 2.54
	ExpiresOn      scalar // az, in local time; azd
	Expiry         scalar // oauth2.Token
	ExpiresAt      scalar `json:"expires_at"`
	ExpiresAtCamel scalar `json:"expiresAt"`
	ExpiresIn      scalar `json:"expires_in"`
	ExpiresInCamel scalar `json:"expiresIn"`
}

// A scalar is a JSON value as text, quoted or not. It is empty for each way of
// saying "unknown".
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	content := string(value)
	_ = json.Unmarshal(value, &content) // if it is no string, it stays as written
	switch strings.ToUpper(strings.TrimSpace(content)) {
	case "", "NULL", "NONE", "N/A", "0", "0.0", "0001-01-01T00:00:00Z":
		content = ""
	}
	*s = scalar(content)
	return nil
}

// expiry returns when the token expires, or zero if the document does not say.
// exp and iat are the token's own claims, if it has them.
//
// A date comes before expires_in, which a tool may repeat from its cache.
func (d document) expiry(out output, exp, iat time.Time) (time.Time, error) {
	var unread replyError
	for _, field := range []struct {
		name  string
		value scalar
	}{
		{"expires_on", d.ExpiresOnEpoch},
		{"expiresOn", d.ExpiresOn},
		{"expiry", d.Expiry},
		{"expires_at", d.ExpiresAt},
		{"expiresAt", d.ExpiresAtCamel},
		{"token_expiry", d.Credential.TokenExpiry},
		{"expirationTimestamp", d.Status.ExpirationTimestamp},
	} {
		if field.value == "" {
			continue
		}
		stated, err := date.Parse(string(field.value))
		if instant, ok := stated.Instant(); ok {
			return instant, nil
		}
		unread = cmp.Or(unread, replyError(fmt.Sprintf("printed a token whose %s %v", field.name, cmp.Or(err, errNoZone))))
	}
	if wall, err := date.Parse(string(d.ExpiresOn)); err == nil && out.zone != nil {
		local := localExpiry(wall.In(out.zone), out.started, exp)
		if inAnotherZone(local, out.started, exp, iat) {
			return exp, nil
		}
		return local, nil
	}
	switch lifetime, err := date.Lifetime(string(cmp.Or(d.ExpiresIn, d.ExpiresInCamel)), out.started); {
	case err != nil:
		return time.Time{}, replyError("printed an expires_in that " + err.Error())
	case lifetime > 0:
		return out.started.Add(lifetime), nil
	case unread != "" && exp.IsZero():
		return time.Time{}, unread
	}
	return time.Time{}, nil
}
