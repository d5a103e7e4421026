package main

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

func TestDemonstrationFailsNoPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, demonstrate(t.Context(), 50, &out))
		assert.Regexp(t, `\n20[01] polls, 0 failed\n`, out.String())
	})
}

func TestOneBadRoleStopsNothingAndTheParentsEndStopsAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const good, bad = "arn:aws:iam::444455556666:role/poller", "arn:aws:iam::444455556666:user/poller"
		failed := map[string][]bool{}
		err := newFleet(fakeaws.New(), time.Minute).poll(t.Context(), []string{good, bad}, func(role string, err error) {
			failed[role] = append(failed[role], err != nil)
		})
		require.ErrorIs(t, err, tokensource.ErrExpiredToken)
		assert.Greater(t, len(failed[good]), 15)
		assert.NotContains(t, failed[good], true)
		assert.Contains(t, failed[bad], true)
	})
}

func TestArgumentThatIsNoARN(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), []string{"--help"}, io.Discard), "usage")
}
