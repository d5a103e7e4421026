package realtime

import (
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/test/bench/library"
	"github.com/credfresh/credfresh/tokensource"
)

// TenantCounts are the sizes at which the cost of a tenant is compared.
var TenantCounts = [3]int{5_000, 10_000, 100_000}

// A TenantCost is what one tenant of many costs.
type TenantCost struct {
	Bytes         float64       // at rest with a token
	First, Cached time.Duration // to get its token, from an issuer that answers at once
}

// TenantCosts returns the medians of some rounds, for a Group and for a map of
// x/oauth2 sources, at each of TenantCounts.
func TenantCosts(rounds int) (group, oauth2Map [3]TenantCost, err error) {
	for i, count := range TenantCounts {
		var errs [2]error
		group[i], errs[0] = medianTenantCost(rounds, count, openGroup)
		oauth2Map[i], errs[1] = medianTenantCost(rounds, count, openOAuth2Map)
		if err = errors.Join(errs[:]...); err != nil {
			break
		}
	}
	return group, oauth2Map, err
}

type openTenants func() (get func(tenant int) error, closeAll func() error)

func openGroup() (func(int) error, func() error) {
	source := tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
		return tokensource.Token[string]{Value: "token", Expiry: time.Now().Add(time.Hour)}, nil
	})
	group := tokensource.NewGroup(func(int) tokensource.Source[string] { return source })
	return func(tenant int) error {
		_, err := group.Renewer(tenant).Token(context.Background())
		return err
	}, group.Close
}

func openOAuth2Map() (func(int) error, func() error) {
	sources := library.NewOAuth2Map(func(int) (*oauth2.Token, error) {
		return &oauth2.Token{AccessToken: "token", Expiry: time.Now().Add(time.Hour)}, nil
	})
	return func(tenant int) error {
		_, err := sources.Get(tenant).Token()
		return err
	}, func() error { return nil }
}

func medianTenantCost(rounds, count int, open openTenants) (_ TenantCost, err error) {
	var (
		bytes         []float64
		first, cached []time.Duration
	)
	for range rounds {
		before, _ := atRest()
		get, closeAll := open()
		askAll := func() time.Duration {
			began := time.Now()
			for tenant := 0; tenant < count && err == nil; tenant++ {
				err = get(tenant)
			}
			return time.Since(began) / time.Duration(count)
		}
		first = append(first, askAll())
		after, _ := atRest()
		bytes, cached = append(bytes, (after-before)/float64(count)), append(cached, askAll())
		runtime.KeepAlive(get)
		if err = errors.Join(err, closeAll()); err != nil {
			return TenantCost{}, err
		}
	}
	return TenantCost{median(bytes), median(first), median(cached)}, nil
}
