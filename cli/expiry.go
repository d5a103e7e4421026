package cli

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"
)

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
	switch content = strings.ToUpper(strings.TrimSpace(content)); content {
	case "NULL", "NONE", "N/A", "0", "0.0", "0001-01-01T00:00:00Z":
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
	var unread string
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
		if instant, ok := parseInstant(string(field.value)); ok {
			return instant, nil
		}
		if field.value != "" {
			unread = cmp.Or(unread, field.name)
		}
	}
	wall, err := time.Parse(time.DateTime, strings.Replace(string(d.ExpiresOn), "T", " ", 1))
	if err == nil && out.zone != nil {
		local := localExpiry(wall, out.zone, out.started, exp)
		if inAnotherZone(local, out.started, exp, iat) {
			return exp, nil
		}
		return local, nil
	}
	if in := cmp.Or(d.ExpiresIn, d.ExpiresInCamel); in != "" {
		seconds, err := strconv.ParseFloat(string(in), 64)
		if err != nil || !(seconds > 0) {
			return time.Time{}, replyError("printed an expires_in that is not a positive number of seconds")
		}
		const century = 100 * 365 * 24 * 60 * 60 // well inside a Duration
		return out.started.Add(time.Duration(min(seconds, century) * float64(time.Second))), nil
	}
	if unread != "" && exp.IsZero() {
		return time.Time{}, replyError("printed a token whose " + unread + " is neither seconds since 1970 nor a date with a time zone, such as 2026-07-01T11:00:00Z")
	}
	return time.Time{}, nil
}

var (
	instantLayouts = []string{
		"2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00",
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07",
		"2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 -0700 MST", "2006-01-02 15:04:05 UTC",
		time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT",
	}
	dotNetDate = regexp.MustCompile(`^/DATE\((\d+)(?:[+-]\d{4})?\)/$`) // Windows PowerShell
)

// parseInstant reads a time that means the same in every zone.
func parseInstant(value string) (time.Time, bool) {
	if value == "" {
		return time.Time{}, false
	}
	if n, err := strconv.ParseFloat(dotNetDate.ReplaceAllString(value, "$1"), 64); err == nil {
		// From 2001 on, seconds and milliseconds cannot be confused with each
		// other, or with a lifetime or a date written as digits.
		switch {
		case 1e9 <= n && n < 1e11:
			return time.Unix(int64(n), 0), true
		case 1e12 <= n && n < 1e13:
			return time.UnixMilli(int64(n)), true
		}
		return time.Time{}, false
	}
	for _, layout := range instantLayouts {
		if instant, err := time.Parse(layout, value); err == nil {
			return instant, true
		}
	}
	return time.Time{}, false
}
