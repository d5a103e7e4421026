package command

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A keepAlive looks after the credentials of a running program. The program asks
// seldom, and a Renewer that nobody uses would go quiet.
type keepAlive struct {
	ctx     context.Context
	cancel  context.CancelFunc
	margin  time.Duration
	kept    sync.Map // the Renewers, as keys
	closers []func() error

	stop     chan time.Time // gets the expiry when the program should stop; nil with no margin
	stopOnce sync.Once
	cause    error // set before that
}

// newKeepAlive returns a keepAlive that calls for a stop when renewal is failing and
// only margin is left, unless margin is zero.
func newKeepAlive(ctx context.Context, margin time.Duration) *keepAlive {
	k := &keepAlive{margin: margin}
	k.ctx, k.cancel = context.WithCancel(ctx)
	if margin > 0 {
		k.stop = make(chan time.Time, 1)
	}
	return k
}

// adopt gets cred's first token, and has k keep it renewed and close it at the end.
func adopt[T any](ctx context.Context, k *keepAlive, cred credential[T]) (tokensource.Token[T], error) {
	k.atClose(cred.Close)
	first, err := cred.get(ctx)
	if err == nil {
		keep(k, cred.Renewer)
	}
	return first, err
}

// keep has k look after a Renewer that holds a token, if it does not already.
func keep[T any](k *keepAlive, r *tokensource.Renewer[T]) {
	if _, known := k.kept.LoadOrStore(r, true); known {
		return
	}
	go func() {
		for range r.Watch(k.ctx) {
			<-k.ctx.Done() // a loop that asked for more would spend the program's grace
		}
	}()

	if k.stop == nil {
		return
	}
	if status := r.Status(); status.ExpiryAssumed {
		say(fmt.Sprintf("%s states no expiry, so --stop-before cannot act on it", status.Name))
	} else if lead := status.Expiry.Sub(status.RenewAt); k.margin > lead+time.Second {
		say(fmt.Sprintf("--stop-before %s acts as %s, since %s is first renewed that long before it expires", brief(k.margin), brief(lead), status.Name))
	}
	ctx, cancel := r.WindDown(k.ctx, k.margin)
	context.AfterFunc(ctx, func() {
		defer cancel()
		if cause := context.Cause(ctx); errors.Is(cause, tokensource.ErrExpiredToken) {
			k.stopOnce.Do(func() {
				k.cause = cause
				k.stop <- r.Status().Expiry
			})
		}
	})
}

// atClose adds something to clean up, before the program starts.
func (k *keepAlive) atClose(closer func() error) { k.closers = append(k.closers, closer) }

func (k *keepAlive) close() {
	k.cancel()
	for _, closer := range k.closers {
		if err := closer(); err != nil {
			say(err.Error())
		}
	}
}
