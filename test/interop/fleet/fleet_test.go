package fleet_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/redisserver"
)

func TestFortyProcessesMakeOneFetchAndOneReplacement(t *testing.T) {
	onEachStore(t, func(t *testing.T, place string) {
		cloud := newCloud(t, place, 100*time.Millisecond)
		crew := cloud.start(40)
		crew.order("call").wait()
		assert.Equal(t, 1, cloud.fetches())

		cloud.issuer.Revoke()
		crew.order("call").wait()
		assert.Equal(t, 2, cloud.fetches())
		assert.Empty(t, crew.log())
	})
}

func TestKilledHoldersCostNoRequestAndDamageNothing(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, place string) {
		cloud, random := newCloud(t, place, 0), rand.New(rand.NewPCG(1, 2))
		survivors := cloud.start(3)
		survivors.order("call").wait()
		for range 10 { // a Renewer allows 12 replacements a minute
			cloud.issuer.Revoke()
			doomed := cloud.start(1)
			doomed.order("churn").wait()

			survivors.order("call") // they are refused, and want the lock
			time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
			doomed.members[0].Kill()
			survivors.wait()
			// Damage, or a lock that stays taken, would be logged by the next to come.
			assert.NotContains(t, doomed.log(), "damaged")
		}
		newcomer := cloud.start(1)
		newcomer.order("call").wait()
		assert.Empty(t, survivors.log()+newcomer.log())
	})
}

func TestARestartOfRedisCostsNoRequest(t *testing.T) {
	t.Parallel()
	for name, persistent := range map[string]string{"keeping its data": "yes", "losing its data": "no"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redisserver.Start(t, "--appendonly", persistent)
			cloud := newCloud(t, server.Addr, 200*time.Millisecond)
			crew := cloud.start(4)
			crew.order("call").wait()
			// replace has all replace their token, and returns the fetches that took.
			replace := func(duringTheFetch func()) int {
				before := cloud.fetches()
				cloud.issuer.Revoke()
				crew.order("call")
				require.Eventually(t, func() bool { return cloud.fetches() > before }, time.Minute, time.Millisecond)
				duringTheFetch()
				crew.wait()
				return cloud.fetches() - before
			}

			server.Kill()
			assert.Equal(t, 4, replace(func() {}), "each fetches alone while Redis is down")
			assert.Contains(t, crew.log(), "fetching alone")

			server.Restart()
			crew.order("reconnect").wait()
			assert.Equal(t, 1, replace(func() {}), "sharing resumes")

			replace(server.Restart)
			cloud.start(1).order("call").wait()
			assert.NotContains(t, crew.log(), "damaged")
		})
	}
}
