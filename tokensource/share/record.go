package share

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	recordFormat  = "credfresh-token"
	recordVersion = 1
)

// A header is the part of a record that no version may change.
type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// A record is an entry as it is stored.
type record struct {
	header
	// Value is in gob, since a well-made secret hides itself from JSON.
	Value         []byte    `json:"value"`
	FetchedAt     time.Time `json:"fetched_at"`
	Expiry        time.Time `json:"expiry,omitzero"`
	IssuedAt      time.Time `json:"issued_at,omitzero"`
	RenewAt       time.Time `json:"renew_at,omitzero"`
	ExpiryAssumed bool      `json:"expiry_assumed,omitzero"`
	Hint          string    `json:"hint,omitzero"`

	// A reader that lacks these ignores them, at the cost of a fetch.
	Leased      bool          `json:"leased,omitzero"`
	FailedAt    time.Time     `json:"failed_at,omitzero"`
	Propagation time.Duration `json:"propagation,omitzero"`
}

// errDamaged stands for the decoders' errors, which can quote their input.
var errDamaged = errors.New("the stored token is damaged")

func (e *entry[T]) encode() ([]byte, error) {
	var value bytes.Buffer
	if err := gob.NewEncoder(&value).Encode(&e.token.Value); err != nil {
		return nil, err
	}
	return json.Marshal(record{
		header:        header{recordFormat, recordVersion},
		Value:         value.Bytes(),
		FetchedAt:     e.fetchedAt.UTC(),
		Expiry:        e.token.Expiry.UTC(),
		IssuedAt:      e.token.IssuedAt.UTC(),
		RenewAt:       e.token.RenewAt.UTC(),
		ExpiryAssumed: e.token.ExpiryAssumed,
		Hint:          e.token.Hint,
		Leased:        e.token.Leased,
		FailedAt:      e.failedAt.UTC(),
		Propagation:   e.token.Propagation,
	})
}

// decode returns the entry in data, or nil if data is empty. What may be
// overwritten gives errDamaged, and what may not gives a permanent error.
func decode[T any](data []byte) (*entry[T], error) {
	if len(data) == 0 {
		return nil, nil
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff")) // some editors add it
	var r record
	switch err := json.Unmarshal(data, &r.header); {
	case err != nil || r.Version < 1:
		return nil, errDamaged
	case r.Format != recordFormat:
		return nil, tokensource.Permanent(errors.New("the key holds something other than a shared token, such as a login; give the token a key of its own"))
	case r.Version > recordVersion:
		return nil, tokensource.Permanent(fmt.Errorf("the token is stored in format %d and this program reads format %d; upgrade it, or give it another key", r.Version, recordVersion))
	}
	if json.Unmarshal(data, &r) != nil || r.FetchedAt.IsZero() {
		return nil, errDamaged
	}
	e := &entry[T]{fetchedAt: r.FetchedAt, failedAt: r.FailedAt, token: tokensource.Token[T]{
		Expiry:        r.Expiry,
		IssuedAt:      r.IssuedAt,
		RenewAt:       r.RenewAt,
		ExpiryAssumed: r.ExpiryAssumed,
		Hint:          r.Hint,
		Leased:        r.Leased,
		Propagation:   r.Propagation,
	}}
	if gob.NewDecoder(bytes.NewReader(r.Value)).Decode(&e.token.Value) != nil || e.empty() {
		return nil, errDamaged
	}
	return e, nil
}
