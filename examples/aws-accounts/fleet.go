package main

import (
	"context"
	"sync"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// A fleet is the accounts that one parent credential can reach.
type fleet struct {
	cfg              awssdk.Config
	parent           *tokensource.Renewer[aws.Keys]
	interval, jitter time.Duration
}

// poll reports on each role, one report at a time, until ctx or the parent's
// login ends. One account's trouble does not stop the others.
func (f fleet) poll(ctx context.Context, roles []string, report func(role string, err error)) error {
	aws.Configure(&f.cfg, f.parent)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		pollers   sync.WaitGroup
		reporting sync.Mutex
	)
	for i, role := range roles {
		pollers.Go(func() {
			// Jitter spreads the renewals. The first fetches are ours to spread.
			start := f.interval * time.Duration(i) / time.Duration(len(roles))
			f.pollRole(running, role, start, func(err error) {
				if tokensource.IsFatal(err) {
					if _, err := aws.CallerIdentity(running, f.cfg); tokensource.IsFatal(err) {
						stop(err)
						return
					}
				}
				reporting.Lock()
				defer reporting.Unlock()
				report(role, err)
			})
		})
	}
	pollers.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func (f fleet) pollRole(ctx context.Context, role string, wait time.Duration, report func(error)) {
	renewer := tokensource.New(aws.AssumeRole(f.cfg, f.parent, role), tokensource.WithJitter(f.jitter))
	defer renewer.Close()
	cfg := f.cfg.Copy()
	aws.Configure(&cfg, renewer)
	client := sts.NewFromConfig(cfg)

	for ; ; wait = f.interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if _, err := client.GetCallerIdentity(ctx, nil); ctx.Err() == nil { // the real work goes here
			report(err)
		}
	}
}
