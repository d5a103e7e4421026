package azure

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	maxSlots = 256
	// A client may go on sending any token that it was handed, so a slot
	// remembers several. Policy lets an older one pass untouched.
	tokensPerSlot = 16
)

// A slot serves all requests that one token can.
type slot struct {
	key     slotKey
	source  *source
	renewer *tokensource.Renewer[string]

	askedAt atomic.Int64 // slots.clock when it was last asked for
	tokens  []string     // handed out, oldest first; covered by slots.mu
}

type slotKey struct {
	scopes, tenant string
	cae            bool
}

func keyOf(request policy.TokenRequestOptions) slotKey {
	scopes := request.Scopes
	if len(scopes) > 1 {
		scopes = slices.Compact(slices.Sorted(slices.Values(scopes)))
	}
	return slotKey{strings.Join(scopes, " "), request.TenantID, request.EnableCAE}
}

// slots finds a Credential's slots by request and by token.
type slots struct {
	build func(policy.TokenRequestOptions) *slot
	clock atomic.Int64 // counts calls to get

	mu      sync.RWMutex // covers the rest
	byKey   map[slotKey]*slot
	byToken map[string]*slot
	closed  bool
}

func newSlots(build func(policy.TokenRequestOptions) *slot) *slots {
	return &slots{build: build, byKey: map[slotKey]*slot{}, byToken: map[string]*slot{}}
}

// get returns the slot for request, and makes it if need be.
func (t *slots) get(request policy.TokenRequestOptions) *slot {
	key := keyOf(request)
	t.mu.RLock()
	s := t.byKey[key]
	t.mu.RUnlock()
	if s != nil {
		s.askedAt.Store(t.clock.Add(1))
		return s
	}

	request.Scopes, request.Claims = slices.Clone(request.Scopes), ""
	s, closed := t.add(t.build(request))
	if closed {
		_ = s.renewer.Close() // outside the lock, since it calls observers
	}
	return s
}

// add keeps s, unless another caller was quicker, and returns the one kept.
func (t *slots) add(s *slot) (kept *slot, closed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if first := t.byKey[s.key]; first != nil {
		return first, t.closed
	}
	if len(t.byKey) == maxSlots {
		t.evict()
	}
	s.askedAt.Store(t.clock.Add(1))
	t.byKey[s.key] = s
	return s, t.closed
}

// evict forgets the slot that was asked for longest ago. Its Renewer stays
// open for anyone who still holds it, and otherwise goes quiet.
func (t *slots) evict() {
	s := slices.MinFunc(slices.Collect(maps.Values(t.byKey)), func(a, b *slot) int {
		return cmp.Compare(a.askedAt.Load(), b.askedAt.Load())
	})
	delete(t.byKey, s.key)
	for _, token := range s.tokens {
		delete(t.byToken, token)
	}
}

// owner returns the slot that handed out token, or nil.
func (t *slots) owner(token string) *slot {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byToken[token]
}

// remember notes that s handed out token. A token that serves two slots, as
// az's does with and without CAE, stays with the first.
func (t *slots) remember(token string, s *slot) {
	if t.owner(token) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byToken[token] != nil || t.byKey[s.key] != s {
		return
	}
	if len(s.tokens) == tokensPerSlot {
		delete(t.byToken, s.tokens[0])
		s.tokens = slices.Delete(s.tokens, 0, 1)
	}
	t.byToken[token], s.tokens = s, append(s.tokens, token)
}

// close returns the slots to be closed. Any made later are born closed.
func (t *slots) close() []*slot {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return slices.Collect(maps.Values(t.byKey))
}
