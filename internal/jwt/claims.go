// Package jwt reads the claims of a JSON Web Token, and signs new ones.
package jwt

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// Claims are those that credfresh reads. Each is zero if it is absent or of another type.
type Claims struct {
	Expiry, IssuedAt time.Time
	Subject, Email   string
	Tenant, ObjectID string // Microsoft Entra's
}

// Read returns the claims of token, or none if it is no JWT. The signature is not
// checked: the claims only decide when to renew, and whether a login has changed hands.
func Read(token string) Claims {
	if strings.Count(token, ".") != 2 {
		return Claims{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(strings.Split(token, ".")[1], "="))
	if err != nil {
		return Claims{}
	}
	var c struct {
		Exp, Iat             json.RawMessage
		Sub, Email, Tid, Oid string
	}
	_ = json.Unmarshal(payload, &c) // a claim of another type is skipped, and the rest are read
	return Claims{numericDate(c.Exp), numericDate(c.Iat), c.Sub, c.Email, c.Tid, c.Oid}
}

func numericDate(raw json.RawMessage) time.Time {
	const year10000 = 253402300800 // a larger number is not in seconds
	var n json.Number              // which may be quoted
	_ = json.Unmarshal(raw, &n)
	seconds, err := n.Float64()
	if err != nil || seconds <= 0 || seconds >= year10000 {
		return time.Time{}
	}
	return time.UnixMilli(int64(seconds * 1000))
}
