package tokensource

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"sync"
	"time"
)

// Vault, by default, locks an account at its fifth refusal, and forgets refusals
// only after 15 minutes with none. So after the fourth comes a silence longer
// than that. The first three are those that confirm a rejection.
const (
	maxRefusals     = 4
	lockoutSilence  = 16 * time.Minute
	pauseBeforeLast = time.Minute
)

// A PasswordGuard keeps Sources from locking an account with a stale password.
// A password that the issuer refuses goes out at most 4 times in 16 minutes, and
// a changed one goes at once.
//
// The zero value is ready to use, and is safe for concurrent use. Sources that
// may send the same password should share one. It keeps no password.
type PasswordGuard struct {
	mu       sync.Mutex
	sending  map[passwordHash]bool
	refusals map[passwordHash]passwordRefusals
	sweptAt  time.Time
}

type passwordHash uint64

var passwordSeed = maphash.MakeSeed()

// Begin asks whether password may be sent now. Put the issuer and the account in
// password too, if the guard serves several. While the same one is on its way
// already, Begin waits for the answer, or until ctx ends.
//
// If err is not nil, send nothing and return it: it wraps the issuer's last
// refusal. Otherwise call report, once, with what came of sending. An error for
// which [IsFatal] is true counts as a refusal, and nil clears the count.
func (g *PasswordGuard) Begin(ctx context.Context, password string) (report func(error), err error) {
	key := passwordHash(maphash.String(passwordSeed, password))
	for {
		if began, err := g.tryBegin(key); err != nil {
			return nil, err
		} else if began {
			return func(result error) { g.end(key, result) }, nil
		}
		// It polls, since a guard may outlive a synctest bubble and a channel may not.
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for another login with the same password: %w", ctx.Err())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (g *PasswordGuard) tryBegin(key passwordHash) (began bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.refusals[key].withhold(); err != nil || g.sending[key] {
		return false, err
	}
	if g.sending == nil {
		g.sending, g.refusals = map[passwordHash]bool{}, map[passwordHash]passwordRefusals{}
	}
	g.sending[key] = true
	return true, nil
}

func (g *PasswordGuard) end(key passwordHash, result error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sending, key)
	if result == nil || g.refusals[key].lapsed() {
		delete(g.refusals, key)
	}
	if IsFatal(result) {
		g.refusals[key] = passwordRefusals{g.refusals[key].count + 1, time.Now(), result}
	}
	if time.Since(g.sweptAt) >= lockoutSilence {
		g.sweptAt = time.Now()
		maps.DeleteFunc(g.refusals, func(_ passwordHash, r passwordRefusals) bool { return r.lapsed() })
	}
}

// passwordRefusals are those of one password since it last worked.
type passwordRefusals struct {
	count  int
	lastAt time.Time
	last   error
}

func (r passwordRefusals) lapsed() bool { return time.Since(r.lastAt) >= lockoutSilence }

// withhold returns the last refusal, if it is too soon to risk another.
func (r passwordRefusals) withhold() error {
	pause := lockoutSilence
	if r.count < maxRefusals {
		pause = pauseBeforeLast
	}
	if r.count < maxRefusals-1 || time.Since(r.lastAt) >= pause {
		return nil
	}

	explain := func(err error) error {
		return fmt.Errorf("%w (so as not to lock the account, the same password is not sent again before %s)",
			err, r.lastAt.Add(pause).UTC().Format("15:04:05 UTC"))
	}
	var ended *ExpiredTokenError
	if errors.As(r.last, &ended) && ended.Err != nil {
		held := *ended
		held.Err = explain(ended.Err)
		return &held
	}
	return &withheldError{mark{explain(r.last)}}
}

// A withheldError repeats a rejection, so asking again would confirm nothing.
type withheldError struct{ mark }

func (*withheldError) unconfirmed() bool { return false }
