package share_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// While the issuer works, nothing that happens to the store, to the tokens or
// to other members may fail a request.
func TestNoRunOfMishapsCostsARequest(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				f := newFleet(t, 4, tokentest.Script{
					Lifetime:   time.Duration(5+random.IntN(60)) * time.Minute,
					OmitExpiry: random.IntN(4) == 0,
				})
				for range 60 {
					time.Sleep(time.Duration(1+random.IntN(12)) * time.Minute)
					i := random.IntN(len(f.members))
					switch random.IntN(10) {
					case 0, 1:
						f.issuer.Revoke()
					case 2:
						f.breakStore(assert.AnError, nil)
					case 3:
						f.breakStore(nil, assert.AnError)
					case 4, 5, 6:
						f.breakStore(nil, nil)
					case 7:
						storetest.Set(t, f.dir, "key", "damaged")
					case 8:
						assert.NoError(t, f.members[i].Close())
						f.members = append(f.members[:i], f.members[i+1:]...)
						f.join()
					}
					f.call(f.members[i:]...)
				}
			})
		})
	}
}
