// Package storetest is the conformance suite that every store must pass.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
)

// The limits that [share.Store] states, in bytes.
const (
	maxKey   = 1 << 10
	maxValue = 1 << 20
)

// Run tests the stores that open returns. They must all see the same values,
// none at first, and have as little in common as those of separate processes.
func Run(t *testing.T, open func() share.Store) {
	for name, test := range map[string]func(t *testing.T, a, b share.Store){
		"a value is saved, replaced and deleted":    savesReplacesAndDeletes,
		"keys that look alike are kept apart":       keepsKeysApart,
		"an error from change saves nothing":        savesNothingOnError,
		"change may edit the old value in place":    allowsEditsInPlace,
		"a value is saved after the context ends":   savesAfterContextEnds,
		"an ended context starts nothing":           startsNothingAfterContextEnds,
		"a wait for the lock ends with its context": waitEndsWithContext,
		"a read does not wait for the lock":         readsWithoutTheLock,
		"no update is lost":                         losesNoUpdate,
		"a panic releases the lock":                 releasesOnPanic,
		"different keys nest and one key does not":  nestsDifferentKeys,
		"keys and values have limits":               enforcesLimits,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(), open()) })
	}
}

// Get returns the value of key.
func Get(t *testing.T, store share.Store, key string) (value string) {
	t.Helper()
	// Shorter than a lease, so that a lock that was not released is noticed.
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	defer cancel()
	require.NoError(t, store.Update(ctx, key, func(_ context.Context, old []byte) ([]byte, error) {
		value = string(old)
		return old, nil
	}))
	return value
}

// Set stores value under key.
func Set(t *testing.T, store share.Store, key, value string) {
	t.Helper()
	require.NoError(t, store.Update(t.Context(), key, To(value)))
}

// To returns a change to value.
func To(value string) func(context.Context, []byte) ([]byte, error) {
	return func(context.Context, []byte) ([]byte, error) { return []byte(value), nil }
}

func savesReplacesAndDeletes(t *testing.T, a, b share.Store) {
	assert.Empty(t, Get(t, a, t.Name()))
	for _, value := range []string{"a long first value", "\x00\xff\r\n", "", ""} {
		Set(t, a, t.Name(), value)
		assert.Equal(t, value, Get(t, b, t.Name()))
	}
}

func keepsKeysApart(t *testing.T, a, b share.Store) {
	keys := []string{
		"a/b", "a-b", "A/B", `a\b`, "a b", "a+b", "a%2Fb", "a/b/", ".", "..", "../a", "/a", "CON", "nul", "}", "{}", "*",
		"a.lock", "a}:lock", "\u00e9", "e\u0301", "\x00", "\xff", strings.Repeat("k", maxKey-1), strings.Repeat("k", maxKey),
	}
	for i, key := range keys {
		Set(t, a, key, strconv.Itoa(i))
	}
	for i, key := range keys {
		assert.Equal(t, strconv.Itoa(i), Get(t, b, key), "key %q", key)
	}
}

func savesNothingOnError(t *testing.T, a, b share.Store) {
	Set(t, a, t.Name(), "old")
	failure := errors.New("no")
	err := a.Update(t.Context(), t.Name(), func(context.Context, []byte) ([]byte, error) { return []byte("new"), failure })
	assert.Same(t, failure, err)
	assert.Equal(t, "old", Get(t, b, t.Name()))
}

func allowsEditsInPlace(t *testing.T, a, b share.Store) {
	Set(t, a, t.Name(), "old")
	require.NoError(t, a.Update(t.Context(), t.Name(), func(_ context.Context, old []byte) ([]byte, error) {
		copy(old, "new")
		return old, nil
	}))
	assert.Equal(t, "new", Get(t, b, t.Name()))
}

func savesAfterContextEnds(t *testing.T, a, b share.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.NoError(t, a.Update(ctx, t.Name(), func(ctx context.Context, _ []byte) ([]byte, error) {
		cancel()
		assert.Error(t, ctx.Err(), "change sees the caller's cancellation")
		return []byte("rotated"), nil
	}))
	assert.Equal(t, "rotated", Get(t, b, t.Name()))
}

func startsNothingAfterContextEnds(t *testing.T, a, b share.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, a.Update(ctx, t.Name(), To("new")), context.Canceled)
	assert.Empty(t, Get(t, b, t.Name()))
}

func waitEndsWithContext(t *testing.T, a, b share.Store) {
	require.NoError(t, a.Update(t.Context(), t.Name(), func(context.Context, []byte) ([]byte, error) {
		for _, waiter := range []share.Store{a, b} {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
			err := waiter.Update(ctx, t.Name(), To("waiter"))
			cancel()
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.False(t, tokensource.IsFatal(err))
		}
		return []byte("holder"), nil
	}))
	assert.Equal(t, "holder", Get(t, b, t.Name()))
}

func readsWithoutTheLock(t *testing.T, a, b share.Store) {
	reader, ok := b.(interface {
		ReadUnlocked(context.Context, string) ([]byte, error)
	})
	if !ok && runtime.GOOS == "windows" {
		t.Skip("on Windows, a folder's readers take the lock")
	}
	require.True(t, ok)
	for _, want := range []string{"", "first"} {
		require.NoError(t, a.Update(t.Context(), t.Name(), func(context.Context, []byte) ([]byte, error) {
			value, err := reader.ReadUnlocked(t.Context(), t.Name())
			assert.Equal(t, want, string(value))
			return []byte("first"), err
		}))
	}
}

func losesNoUpdate(t *testing.T, a, b share.Store) {
	const writers, each = 8, 5
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			for range each {
				assert.NoError(t, []share.Store{a, b}[i%2].Update(t.Context(), t.Name(), func(_ context.Context, old []byte) ([]byte, error) {
					time.Sleep(time.Millisecond)
					return append(old, 'x'), nil
				}))
			}
		})
	}
	wg.Wait()
	assert.Len(t, Get(t, a, t.Name()), writers*each)
}

func releasesOnPanic(t *testing.T, a, b share.Store) {
	Set(t, a, t.Name(), "old")
	assert.PanicsWithValue(t, "bug", func() {
		_ = a.Update(t.Context(), t.Name(), func(context.Context, []byte) ([]byte, error) { panic("bug") })
	})
	assert.Equal(t, "old", Get(t, b, t.Name()))
}

func nestsDifferentKeys(t *testing.T, a, b share.Store) {
	outer, inner := t.Name()+" outer", t.Name()+" inner"
	require.NoError(t, a.Update(t.Context(), outer, func(ctx context.Context, _ []byte) ([]byte, error) {
		require.NoError(t, a.Update(ctx, inner, To("inner")))
		assert.Equal(t, "inner", Get(t, b, inner), "the inner update is saved before the outer ends")

		err := a.Update(ctx, outer, To("again"))
		assert.ErrorContains(t, err, "would wait for itself")
		assert.True(t, tokensource.IsFatal(err))
		return []byte("outer"), nil
	}))
	assert.Equal(t, "outer", Get(t, b, outer))
}

func enforcesLimits(t *testing.T, a, b share.Store) {
	for _, key := range []string{"", strings.Repeat("k", maxKey+1)} {
		err := a.Update(t.Context(), key, To("value"))
		assert.ErrorContains(t, err, fmt.Sprintf("1 to 1024 bytes long, not %d", len(key)))
		assert.True(t, tokensource.IsFatal(err))
	}
	largest := strings.Repeat("v", maxValue)
	Set(t, a, t.Name(), largest)
	require.ErrorContains(t, a.Update(t.Context(), t.Name(), To(largest+"v")), "the value is larger than the limit of 1 MiB")
	assert.Equal(t, len(largest), len(Get(t, b, t.Name())))
}
