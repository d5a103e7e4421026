package oauth

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	recordFormat  = "credfresh-oauth-login"
	recordVersion = 1

	maxRecord = 1 << 20 // a store's own limit
	maxSpent  = 32
)

// A header is the part of a record that no version may change.
type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// A record is a login as it is stored. The zero value is no login.
type record struct {
	header
	RefreshToken string `json:"refresh_token"`
	InUse        mark   `json:"in_use,omitzero"`

	// Spent holds the digest of the first refresh token of each recent login
	// that has rotated, and Rotated says whether this login is among them.
	Spent   []string `json:"spent,omitempty"`
	Rotated bool     `json:"rotated,omitzero"`

	// Access holds the latest access token for each way of asking.
	Access map[string]access `json:"access,omitempty"`
}

// A mark says that a refresh token may have been sent to the issuer.
type mark struct {
	By    string    `json:"by"` // a random name for one Source
	Since time.Time `json:"since"`
}

// rotate replaces the refresh token with its successor.
func (r *record) rotate(next string) {
	if !r.Rotated {
		r.Spent = append(r.Spent, digest(r.RefreshToken))
		r.Spent = r.Spent[max(0, len(r.Spent)-maxSpent):]
	}
	r.RefreshToken, r.Rotated = next, true
}

// knows reports whether refreshToken is stored, or began a login that has rotated.
func (r *record) knows(refreshToken string) bool {
	return r.RefreshToken == refreshToken || slices.Contains(r.Spent, digest(refreshToken))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func (r record) encode() ([]byte, error) {
	r.header = header{recordFormat, recordVersion}
	data, err := json.MarshalIndent(r, "", "  ")
	if len(data) >= maxRecord && r.Access != nil {
		r.Access = nil // these can be fetched again, and must not crowd out what cannot
		return r.encode()
	}
	return append(data, '\n'), err
}

// errDamaged stands for the decoder's errors, which can quote their input.
var errDamaged = errors.New("it is damaged and was left as it is; restore it, or delete it and log in again")

// decode returns the record in data. Its errors are permanent.
func decode(data []byte) (record, error) {
	var r record
	if len(data) == 0 {
		return r, nil
	}
	data = []byte(input.Text(data)) // some editors add a byte order mark
	var err error
	switch {
	case len(data) > maxRecord || json.Unmarshal(data, &r.header) != nil || r.Version < 1:
		err = errDamaged
	case r.Format != recordFormat:
		err = errors.New("the key holds something else, such as a shared token; give the login a key of its own")
	case r.Version > recordVersion:
		err = fmt.Errorf("it is stored in format %d and this program reads format %d; upgrade the program", r.Version, recordVersion)
	case json.Unmarshal(data, &r) != nil || !wellFormed(r.RefreshToken):
		err = errDamaged
	default:
		return r, nil
	}
	return record{}, tokensource.Permanent(err)
}
