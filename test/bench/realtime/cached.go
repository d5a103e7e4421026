package realtime

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/errgroup"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
	"github.com/credfresh/credfresh/tokensource"
)

// Cached is the time to get a token that is already held.
type Cached struct {
	Floor, Ours, OurCall Timing
	Peers                []Timing
}

// CachedToken races the caches, on one goroutine and then on one for each processor.
func CachedToken(length time.Duration) (serial, parallel Cached, err error) {
	contenders, err := caches(cloud.New(cloud.Script{JWT: true}))
	if err != nil {
		return serial, parallel, err
	}
	alone, err := race(length, shortTurn, contenders...)
	if err != nil {
		return serial, parallel, err
	}
	for i, c := range contenders {
		contenders[i] = onEveryProcessor(c)
	}
	together, err := race(length, longTurn, contenders...)
	if err != nil {
		return serial, parallel, err
	}
	return Cached{alone[0], alone[1], alone[2], alone[3:]}, Cached{together[0], together[1], together[2], together[3:]}, nil
}

// onEveryProcessor makes c's time that of one call while every processor makes the same calls.
func onEveryProcessor(c contender) contender {
	return contender{c.name, func(n int) error {
		var group errgroup.Group
		for range runtime.GOMAXPROCS(0) {
			group.Go(func() error { return c.runAtAnyDepth(n) })
		}
		return group.Wait()
	}}
}

// caches returns the floor, credfresh's Token and Call, and then the peers.
func caches(c *cloud.Cloud) ([]contender, error) {
	var held atomic.Pointer[cloud.Token]
	held.Store(new(cloud.Token))
	ctx, scopes := context.Background(), policy.TokenRequestOptions{Scopes: []string{library.AzureScope}}
	renewer, oauth2, google := library.NewRenewer(c), library.NewOAuth2Cache(c), library.NewGoogleCache(c)
	lifecycle, legacy, clientGo := library.NewAWSLifecycleCache(c), library.NewAWSLegacyCache(c), library.NewClientGoCache(c)
	azure, azureErr := library.NewAzureCache(c)
	hashicorp, hashicorpErr := library.NewHashiCorpCache(c)

	return []contender{
		{"atomic load and `time.Now`", func(n int) error {
			for range n {
				if held.Load() == nil || time.Now().IsZero() {
					return errors.New("no token or no time")
				}
			}
			return nil
		}},
		{library.Credfresh.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = renewer.Token(ctx)
			}
			return err
		}},
		{"credfresh, `Begin` and `Report`", func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				var call tokensource.Call[string]
				if call, err = renewer.Begin(ctx); err == nil {
					_, err = call.Report(ctx, nil)
				}
			}
			return err
		}},
		{library.OAuth2.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = oauth2.Token()
			}
			return err
		}},
		{library.AWSLifecycle.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = lifecycle.Retrieve(ctx)
			}
			return err
		}},
		{library.AWSLegacy.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = legacy.Retrieve(ctx)
			}
			return err
		}},
		{"azidentity", func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = azure.GetToken(ctx, scopes)
			}
			return err
		}},
		{library.Google.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = google.Token(ctx)
			}
			return err
		}},
		{library.ClientGo.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = clientGo.Token()
			}
			return err
		}},
		{library.HashiCorp.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = hashicorp.Token(ctx, nil)
			}
			return err
		}},
	}, errors.Join(azureErr, hashicorpErr)
}
