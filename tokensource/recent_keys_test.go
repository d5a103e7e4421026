package tokensource

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeysThatComeAndGoAreRememberedWithinABound(t *testing.T) {
	const keys = 200_000
	for members, remembered := range map[int]int{100: 10_000, 30_000: 30_000} {
		var s recentKeys[int]
		for key := range keys {
			s.add(key, trackRecord{issued: true}, members)
		}
		assert.LessOrEqual(t, len(s.newer)+len(s.older), 2*remembered)
		assert.Zero(t, s.take(0))
		assert.True(t, s.take(keys-remembered).issued)
		assert.Zero(t, s.take(keys-remembered), "it is taken only once")
	}
}
