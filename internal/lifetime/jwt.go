package lifetime

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// JWT returns the exp and iat claims of token. Each is zero if it is absent
// or token is no JWT. The signature is not checked: the times only decide
// when to renew.
func JWT(token string) (exp, iat time.Time) {
	if strings.Count(token, ".") != 2 {
		return exp, iat
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(strings.Split(token, ".")[1], "="))
	if err != nil {
		return exp, iat
	}
	var claims struct {
		Exp json.Number `json:"exp"`
		Iat json.Number `json:"iat"`
	}
	if json.Unmarshal(payload, &claims) != nil {
		return exp, iat
	}
	return numericDate(claims.Exp), numericDate(claims.Iat)
}

func numericDate(n json.Number) time.Time {
	const year10000 = 253402300800 // a larger number is not in seconds
	seconds, err := n.Float64()
	if err != nil || seconds <= 0 || seconds >= year10000 {
		return time.Time{}
	}
	return time.UnixMilli(int64(seconds * 1000))
}
