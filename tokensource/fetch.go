package tokensource

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A runningFetch is the shell's hold on a call to the Source.
type runningFetch struct {
	cancel context.CancelFunc
	done   chan struct{} // closed once the Source has returned or been abandoned
}

// runFetch calls the Source for f, and survives one that panics or hangs. In a
// Group, p is the slot that it runs in.
func (r *Renewer[T]) runFetch(f *pendingFetch, p *slot) {
	m := &r.machine
	ctx, cancel := context.WithTimeout(withFetch(&fetchInfo{m.settings, r, f.forRefusal}), m.fetchTimeout)
	defer cancel()
	var (
		running = &runningFetch{cancel, make(chan struct{})}
		began   lifetime.Instant
		cached  *cachedToken[T]
		source  = r.source
		wanted  bool
	)
	r.step(func(now lifetime.Instant) {
		if wanted = m.fetch == f; wanted { // or else it was closed or dropped meanwhile
			r.running, began, cached = running, now, m.token
			if m.issued && (m.failures == nil || m.failures.permanents == 0) {
				source = confirmingRejections(source)
			}
			m.fetchBegan(now, p != nil && !p.inOutage)
		}
	})
	if !wanted {
		r.member.release(p, nil)
		return
	}

	deadline, _ := ctx.Deadline()
	finish := func(token Token[T], err error) {
		result := fetchResult[T]{began: began, token: token, draw: rand.Float64()}
		if err != nil {
			var secrets []string
			if cached != nil {
				secrets = cached.secrets()
			}
			result.failure = classify(err, secrets, cached != nil || r.member.reachedIssuer())
			if !time.Now().Before(deadline) {
				result.failure.markTimedOut(m.fetchTimeout)
			}
		}
		r.member.release(p, &outcome{result.failure, token.Cached})
		r.step(func(now lifetime.Instant) {
			r.running = nil
			m.fetchEnded(now, result)
		})
		close(running.done)
	}

	// A Source gets a moment past its deadline to say what held it up.
	abandon := time.AfterFunc(time.Until(deadline)+min(time.Second, m.fetchTimeout/10), func() {
		finish(Token[T]{}, errors.New("the source is still running"))
	})
	token, err := Token[T]{}, errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = Permanent(fmt.Errorf("the source %w", describePanic(value)))
		}
		if abandon.Stop() {
			finish(token, err)
		}
	}()
	if token, err = source(ctx); err == nil && token.empty() {
		err = errEmptyToken
	}
}

var (
	errGoexit     = Permanent(errors.New("the source ended its goroutine"))
	errEmptyToken = Permanent(errors.New("the source returned an empty token"))
)

// describePanic quotes only the runtime's own panics, since any other value
// could be the token.
func describePanic(value any) error {
	if err, ok := value.(runtime.Error); ok {
		return fmt.Errorf("panicked: %w", err)
	}
	return fmt.Errorf("panicked with a value of type %T", value)
}
