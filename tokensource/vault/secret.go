package vault

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

// Secret returns a Source of the secret at path, such as "database/creds/app".
// Its data is decoded into T by encoding/json, so a database user fits
// struct{ Username, Password string }. For version 2 of the KV engine, T may fit
// either the secret itself or the data around it. Give each Renewer a Source of
// its own.
//
// A lease is extended in place, and never claims to outlive the token that it was
// read with. Each read may create a user, so a failure to extend the lease is
// retried, and the path is read again only:
//
//   - after a new login;
//   - when Vault says that the lease is gone;
//   - when under half of its TTL is left and Vault will not extend it;
//   - when a server refuses the secret: at once the first time, and then after
//     pauses that grow from 30 seconds to 15 minutes.
//
// A secret with no lease is read again every 5 minutes, and a static role also
// when it rotates. It stays in use while Vault fails, until a server refuses it.
func Secret[T any](c *Credential, path string) tokensource.Source[T] {
	return newSecretSource[T](c, request{action: "reading " + path, method: http.MethodGet, path: path})
}

// Issue is [Secret] for what Vault makes on a POST of data to path, such as a
// certificate from "pki/issue/app". The secret expires at the reply's
// expiration, or else with its lease.
//
// If T is *[crypto/tls.Certificate], it is made of the reply's certificate, chain
// and private key, which suits package tlsauth.
func Issue[T any](c *Credential, path string, data map[string]any) tokensource.Source[T] {
	return newSecretSource[T](c, request{action: "issuing at " + path, method: http.MethodPost, path: path, body: maps.Clone(data)})
}

func newSecretSource[T any](c *Credential, read request) tokensource.Source[T] {
	s := &secretSource[T]{credential: c, read: read}
	derived := tokensource.Derive(c.renewer, s.fetch)
	return &namedSource[T]{"vault secret " + read.path, func(ctx context.Context) (tokensource.Token[T], error) {
		token, err := derived.Token(ctx)
		if l := s.latest.Load(); err == nil && l.owner == "" {
			return l.Token, nil // with no lease, it outlives the token that read it
		}
		return token, err
	}}
}

// A namedSource keeps its state in a closure, where no printer can look.
type namedSource[T any] struct {
	name string
	tokensource.Func[T]
}

func (s *namedSource[T]) String() string             { return s.name }
func (s *namedSource[T]) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, s.name) }

type secretSource[T any] struct {
	credential *Credential
	read       request
	latest     atomic.Pointer[lease[T]]
	replaced   atomic.Pointer[replacement]
}

// A replacement is the last read that a refusal caused. A database that refuses
// everybody must not have Vault create a user for each connection.
type replacement struct {
	at    time.Time
	pause time.Duration // before the next
}

const (
	shortestPause = 30 * time.Second
	longestPause  = 15 * time.Minute
)

func (r *replacement) allowsAnother() bool { return r == nil || time.Since(r.at) >= r.pause }

func (r *replacement) next() *replacement {
	if r == nil || time.Since(r.at) > r.pause+longestPause {
		return &replacement{time.Now(), shortestPause}
	}
	return &replacement{time.Now(), min(2*r.pause, longestPause)}
}

func (s *secretSource[T]) fetch(ctx context.Context, token tokensource.Token[string]) (tokensource.Token[T], error) {
	client, before := s.credential.own(token.Value), s.latest.Load()
	current, err := s.extend(ctx, client, before)
	refused := current != nil && tokensource.ForRefusal(ctx) && s.replaced.Load().allowsAnother()
	if err == nil && (current == nil || refused || current.nearItsEnd()) {
		successor, readErr := s.readAnew(ctx, client)
		if refused && readErr == nil {
			s.replaced.Store(s.replaced.Load().next())
		}
		current, err = current.successorOrSelf(ctx, before, successor, readErr)
	}
	if err != nil {
		return tokensource.Token[T]{}, err
	}
	s.latest.Store(current)
	return current.Token, nil
}

// extend returns l as it stands afterwards, or nil if it is of no more use.
func (s *secretSource[T]) extend(ctx context.Context, client *api.Client, l *lease[T]) (*lease[T], error) {
	switch {
	case l == nil || l.fullTTL == 0 || l.owner != "" && l.owner != client.Token():
		return nil, nil
	case l.id == "" && l.owner == "" && !tokensource.ForRefusal(ctx):
		return nil, nil // its expiration is what made it due
	case l.id == "":
		return l, nil
	}
	renewal := request{action: "extending the lease", method: http.MethodPut, path: "sys/leases/renew", body: map[string]any{"lease_id": l.id}}
	r, err := renewal.send(ctx, client)
	switch {
	case err == nil:
		return l.extended(r, r.LeaseDuration), nil
	case says(err, "lease not found"), says(err, "invalid lease"), says(err, "lease expired"):
		return nil, nil
	case saysInvalidToken(err):
		return nil, tokensource.Refused(err)
	case tokensource.IsFatal(err):
		return l, nil // it cannot be extended, and works until it expires
	}
	return nil, err
}

func (s *secretSource[T]) readAnew(ctx context.Context, client *api.Client) (*lease[T], error) {
	r, err := s.read.send(ctx, client)
	if err != nil {
		return nil, s.credential.markDeadToken(ctx, client.Token(), err)
	}
	issued := s.read.method == http.MethodPost
	value, err := decode[T](r.Data, s.read.path)
	if err != nil {
		if err = tokensource.Permanent(err); issued || r.LeaseID != "" {
			err = tokensource.RetryAfter(err, longestPause) // or a mistake in T would create a user every 5 seconds
		}
		return nil, err
	}

	l := newLease(value, r, 0)
	switch expiration := expirationOf(r); {
	case issued && !expiration.IsZero():
		l.Expiry, l.fullTTL = expiration, time.Until(expiration)
		l.IssuedAt, _ = http.ParseTime(r.header.Get("Date")) // on the same clock; zero if there is none
	case r.LeaseID != "":
		l = newLease(value, r, r.LeaseDuration)
		l.id = r.LeaseID
	default: // any duration is only a hint
		l.Token = untilRotation(value, r)
	}
	if r.LeaseID != "" {
		l.owner = client.Token()
	}
	return l, nil
}
