package azure

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A client may go on sending any token that it was handed, so several are
	// remembered. Policy lets an older one pass untouched.
	tokensPerKey = 16

	// rememberFor is how long a key's tokens are known after the last has expired.
	rememberFor = time.Hour
)

// An issuedToken is a token and the claims that it was asked for with.
type issuedToken struct{ value, claims string }

// A history is the recent tokens of one key.
type history struct {
	latest    issuedToken // the last to be fetched
	handedOut []string    // to clients, oldest first
	forgetAt  time.Time
}

// A handout is a token that a client was given, and its key.
type handout struct {
	value string
	key   tokenKey
}

// issuedTokens finds a Credential's tokens by key, and their keys by token. The
// zero value is ready.
type issuedTokens struct {
	newest atomic.Pointer[handout] // most requests carry this one, and need no lock or hash

	mu      sync.RWMutex
	byKey   map[tokenKey]*history
	byValue map[string]*handout
	sweepAt int // the size of byKey at which old histories are next deleted
}

// find returns the handout of value, or nil. Its value is the Renewer's own
// string, which compares with the current token at no cost.
func (t *issuedTokens) find(value string) *handout {
	if newest := t.newest.Load(); newest != nil && newest.value == value {
		return newest
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byValue[value]
}

// latest returns the token last fetched for key, or the zero value.
func (t *issuedTokens) latest(key tokenKey) issuedToken {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if h := t.byKey[key]; h != nil {
		return h.latest
	}
	return issuedToken{}
}

// fetched records a fetch. A token that is repeated keeps its first claims.
func (t *issuedTokens) fetched(key tokenKey, token issuedToken, expiry time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.historyOf(key, expiry); h.latest.value != token.value {
		h.latest = token
	}
}

// handOut records that a client has value. A token that serves two keys, as
// az's does with and without CAE, stays with the first.
func (t *issuedTokens) handOut(key tokenKey, value string, expiry time.Time) {
	if t.find(value) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byValue[value] == nil {
		h := t.historyOf(key, expiry)
		t.forget(h, max(len(h.handedOut)+1-tokensPerKey, 0))
		t.byValue[value], h.handedOut = &handout{value, key}, append(h.handedOut, value)
		t.newest.Store(t.byValue[value])
	}
}

// historyOf returns key's history, which it keeps until past expiry. Like the
// methods below, it needs mu held.
func (t *issuedTokens) historyOf(key tokenKey, expiry time.Time) *history {
	h := t.byKey[key]
	if h == nil {
		t.makeRoom()
		h = &history{}
		t.byKey[key] = h
	}
	h.forgetAt = time.Now().Add(max(time.Until(expiry), 0)).Add(rememberFor)
	return h
}

// makeRoom deletes old histories each time their number has doubled, which
// costs a constant for each key and needs no timer.
func (t *issuedTokens) makeRoom() {
	if t.byKey == nil {
		t.byKey, t.byValue = map[tokenKey]*history{}, map[string]*handout{}
	}
	if len(t.byKey) < t.sweepAt {
		return
	}
	now := time.Now()
	for key, h := range t.byKey {
		if h.forgetAt.Before(now) {
			t.forget(h, len(h.handedOut))
			delete(t.byKey, key)
		}
	}
	t.sweepAt = 2 * len(t.byKey)
}

// forget deletes the oldest n of h's tokens.
func (t *issuedTokens) forget(h *history, n int) {
	for _, value := range h.handedOut[:n] {
		delete(t.byValue, value)
	}
	h.handedOut = slices.Delete(h.handedOut, 0, n)
}
