package realtime_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/bench/realtime"
)

// These tests judge only what does not depend on the machine's speed.

func TestCachedTokenAllocatesNothing(t *testing.T) {
	serial, parallel, err := realtime.CachedToken(0)
	require.NoError(t, err)
	assert.Less(t, serial.Ours.Allocs, 0.5)
	assert.Less(t, parallel.Ours.Allocs, 0.5)
	assert.Less(t, serial.OurCall.Allocs, 0.5)
}

func TestTransportAllocatesLessThanOAuth2s(t *testing.T) {
	duel, err := realtime.Transport(0)
	require.NoError(t, err)
	assert.Less(t, duel.Ours.Allocs, duel.Peer.Allocs-0.5)
}

func TestUnaryCallAllocatesAboutAsMuchAsGRPCsOwn(t *testing.T) {
	duel, err := realtime.UnaryCall(0)
	require.NoError(t, err)
	assert.InEpsilon(t, duel.Peer.Allocs, duel.Ours.Allocs, 0.1)
}

func TestRenewersAtRestTakeAtMost1KiBAndNoGoroutine(t *testing.T) {
	fleets, err := realtime.Fleets(3, [2]int{100, 5000}, 0) // the median, since the first also grows the runtime's own pools
	require.NoError(t, err)
	fleet := fleets[1]
	t.Logf("%.0f bytes each", fleet.BytesEach)
	assert.Positive(t, fleet.BytesEach)
	assert.LessOrEqual(t, fleet.BytesEach, 1024.0)
	assert.Zero(t, fleet.Goroutines)
	assert.Positive(t, fleet.MedianLate)
}

func TestSigningAllocatesAboutAsMuchAsTheBareSigner(t *testing.T) {
	duel, err := realtime.SigningTransport(0)
	require.NoError(t, err)
	assert.LessOrEqual(t, duel.Ours.Allocs, 1.05*duel.Peer.Allocs)
}
