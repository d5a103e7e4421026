package vault

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// decode returns the data at path as a T. Its errors quote none of the data.
func decode[T any](data map[string]any, path string) (value T, err error) {
	if cert, ok := any(&value).(**tls.Certificate); ok {
		*cert, err = certificateIn(data, path)
		return value, err
	}
	if value, ok := fit[T](data); ok {
		return value, nil
	}
	if inner, ok := data["data"].(map[string]any); ok && data["metadata"] != nil { // KV version 2
		if value, ok := fit[T](inner); ok {
			return value, nil
		}
	}
	return value, fmt.Errorf("the data at %s does not fit %T", path, value)
}

func fit[T any](data map[string]any) (value T, ok bool) {
	text, err := json.Marshal(data)
	ok = err == nil && json.Unmarshal(text, &value) == nil && !reflect.ValueOf(&value).Elem().IsZero()
	return value, ok
}

func certificateIn(data map[string]any, path string) (*tls.Certificate, error) {
	pem, _ := fit[struct {
		Certificate string
		Chain       []string `json:"ca_chain"`
		Key         string   `json:"private_key"`
	}](data)
	cert, err := tls.X509KeyPair([]byte(pem.Certificate+"\n"+strings.Join(pem.Chain, "\n")), []byte(pem.Key))
	if err != nil {
		return nil, fmt.Errorf("the data at %s is not a certificate and its key in PEM: %w", path, err)
	}
	return &cert, nil
}

// expirationOf returns the expiration in r's data, or zero. PKI gives it in
// seconds, and other engines as a date.
func expirationOf(r reply) time.Time {
	text := fmt.Sprint(r.Data["expiration"])
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds > 0 {
		return time.Unix(seconds, 0)
	}
	date, _ := time.Parse(time.RFC3339, text)
	return date
}

const (
	// Vault rotates a few seconds late, and says meanwhile that no time is left.
	lateRotation = 3 * time.Second
	// nearRotation is within the lifetime that a Renewer assumes by default.
	nearRotation = 10 * time.Minute
)

// untilRotation returns the token of a secret that has no lease. A static role's
// ttl is the time to its rotation. That is no true expiry, since a password that
// Vault fails to rotate goes on working.
func untilRotation[T any](value T, r reply) tokensource.Token[T] {
	token := tokensource.Token[T]{Value: value}
	number, _ := r.Data["ttl"].(json.Number)
	seconds, err := strconv.ParseInt(string(number), 10, 32)
	if err != nil || seconds <= 0 && r.Data["last_vault_rotation"] == nil {
		return token
	}
	left := max(time.Until(r.after(int(seconds))), lateRotation)
	if token.RenewAt = time.Now().Add(left); left < nearRotation {
		token.Expiry, token.ExpiryAssumed = token.RenewAt, true
	}
	return token
}
