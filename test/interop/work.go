package interop

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

const rounds, workers = 40, 8

// Operations is how many operations Work runs.
const Operations = rounds * workers

// Work runs 40 rounds of 8 operations at once, over at least length, and calls
// revoke halfway. It returns the errors of those that failed.
func Work(t *testing.T, length time.Duration, revoke func(), operation func(context.Context) error) (failures []error) {
	for round := range rounds {
		if round == rounds/2 {
			revoke()
		}
		var running sync.WaitGroup
		results := make([]error, workers)
		for i := range results {
			running.Go(func() { results[i] = operation(t.Context()) })
		}
		time.Sleep(length / rounds)
		running.Wait()
		failures = append(failures, slices.DeleteFunc(results, func(err error) bool { return err == nil })...)
	}
	t.Logf("%d of %d operations failed", len(failures), Operations)
	return failures
}

// AwaitEndedLogin checks that once the last token is revoked, operation ends in
// the typed error, with a hint and the given reason.
func AwaitEndedLogin(t *testing.T, revoke func(), operation func(context.Context) error, reason string) {
	t.Helper()
	var err error
	for range 100 { // a renewal may have been under way, and a revocation may take a moment
		revoke()
		if err = operation(t.Context()); err != nil {
			break
		}
		time.Sleep(200 * time.Millisecond)
	}
	var expired *tokensource.ExpiredTokenError
	require.ErrorAs(t, err, &expired)
	assert.True(t, tokensource.NeedsLogin(err))
	assert.NotEmpty(t, expired.Hint)
	assert.ErrorContains(t, err, reason)
}
