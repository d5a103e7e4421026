package main

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
)

func TestTheStoryPlaysOut(t *testing.T) {
	for range 20 { // backoff is jittered
		synctest.Test(t, func(t *testing.T) {
			cloud, start := newDemoCloud(), time.Now()
			var out strings.Builder
			require.NoError(t, play(t.Context(), &out, cloud, fakecloud.MemoryURL, cloud), &out)
			assert.Regexp(t, `(?s)#3.*goes down.*AADSTS90033.*#4.*succeeded.*revoked.*AADSTS50173.*ExpiredTokenError.*refused none`, out.String())
			assert.InDelta(t, 15, time.Since(start).Seconds(), 1)
		})
	}
}

func TestAStoryThatGoesWrongIsAnError(t *testing.T) {
	for want, tc := range map[string]struct {
		at     time.Duration
		mishap func(*fakecloud.Issuer)
	}{
		"first operation should have succeeded": {time.Second, (*fakecloud.Issuer).EndLogin},
		"refused 1 requests":                    {2500 * time.Millisecond, (*fakecloud.Issuer).Revoke},
		"no renewal met the outage":             {demoOutageStart + time.Millisecond, (*fakecloud.Issuer).Restore},
		"second operation should have ended":    {demoOperation + time.Second, (*fakecloud.Issuer).Restore},
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := newDemoCloud()
				time.AfterFunc(tc.at, func() { tc.mishap(cloud.Issuer) })
				err := play(t.Context(), io.Discard, cloud, fakecloud.MemoryURL, cloud)
				require.ErrorContains(t, err, want)
				assert.Equal(t, 1, exitCode(err, io.Discard))
			})
		})
	}
}
