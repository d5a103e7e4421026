package tokentest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	latency = 2 * time.Second // of the issuer
	grace   = 10 * time.Minute

	// soon allows for a few fetches, and not for the retry budget.
	soon = 20 * time.Second
)

// A scenario begins once one request has gone through, on a one-hour token.
type scenario struct {
	name        string
	grace       time.Duration
	needsReplay bool
	play        func(*run) error
}

var scenarios = []scenario{
	{name: "renewal", play: renewal},
	{name: "short outage", play: shortOutage},
	{name: "long outage", play: longOutage},
	{name: "revocation", play: revocation, needsReplay: true},
	{name: "revoked login", play: revokedLogin, needsReplay: true},
	{name: "ended login", play: endedLogin},
	{name: "login within the grace", play: loginWithinGrace, grace: grace},
	{name: "no login within the grace", play: noLoginWithinGrace, grace: grace},
	{name: "cancellation", play: cancellation, grace: grace},
	{name: "close", play: closing},
	{name: "issuer that quotes the token", play: quotingIssuer},
}

func renewal(r *run) error {
	if err := r.poll(3 * time.Hour); err != nil {
		return err
	}
	if fetches, refusals := len(r.issuer.Fetches()), r.api.Refusals(); fetches != 5 || refusals != 0 {
		return fmt.Errorf("3 hours took %d fetches and %d refusals; want 5, one every 40 minutes, and none", fetches, refusals)
	}
	return nil
}

func shortOutage(r *run) error {
	r.issuer.Outage(39*time.Minute, 18*time.Minute)
	return r.poll(2 * time.Hour)
}

func longOutage(r *run) error {
	r.issuer.Outage(0, 90*time.Minute)
	time.Sleep(70 * time.Minute)
	if took, err := r.request(r.ctx); !tokensource.IsOutage(err) || took > time.Minute+soon {
		return unexpected("an outage within the retry budget", took, err)
	}
	time.Sleep(20 * time.Minute)
	return r.recovers()
}

func revocation(r *run) error {
	r.issuer.Revoke()
	errs := make([]error, 20)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { _, errs[i] = r.request(r.ctx) })
	}
	wg.Wait()
	if err := cmp.Or(errs...); err != nil {
		return fmt.Errorf("a request was not replayed with a new token: %w", err)
	}
	if n := len(r.issuer.Fetches()) - 1; n != 1 {
		return fmt.Errorf("20 refusals caused %d fetches; want 1", n)
	}
	return r.poll(time.Hour)
}

func revokedLogin(r *run) error {
	r.issuer.LogOut()
	r.issuer.Revoke()
	return r.needsLoginAfter(0)
}

func endedLogin(r *run) error {
	r.issuer.LogOut()
	if err := r.poll(59 * time.Minute); err != nil {
		return err
	}
	time.Sleep(2 * time.Minute)
	if err := r.needsLoginAfter(0); err != nil {
		return err
	}
	r.issuer.LogIn()
	return r.recovers()
}

func loginWithinGrace(r *run) error {
	r.outliveLogin()
	time.AfterFunc(grace/2, r.issuer.LogIn)
	if took, err := r.request(r.ctx); err != nil || took > grace/2+soon {
		return unexpected("success once the login is back", took, err)
	}
	return nil
}

func noLoginWithinGrace(r *run) error {
	r.outliveLogin()
	return cmp.Or(r.needsLoginAfter(grace), r.needsLoginAfter(0))
}

func cancellation(r *run) error {
	r.outliveLogin()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	time.AfterFunc(time.Minute, cancel)
	if took, err := r.request(ctx); !errors.Is(err, context.Canceled) || took != time.Minute || tokensource.IsOutage(err) {
		return unexpected("context.Canceled after 1m0s", took, err)
	}
	r.issuer.LogIn()
	return r.recovers()
}

func closing(r *run) error {
	r.closed = true
	if err := r.closeAll(); err != nil {
		return err
	}
	// By now no cache of a client's own can hold a token either.
	time.Sleep(3 * time.Hour)
	if took, err := r.request(r.ctx); err == nil || tokensource.IsOutage(err) || took > soon {
		return unexpected("an error at once, after Close", took, err)
	}
	if n := len(r.issuer.Fetches()) - 1; n != 0 {
		return fmt.Errorf("%d fetches came after Close", n)
	}
	return nil
}

// quotingIssuer has its verdict from the check for leaks that ends each scenario.
func quotingIssuer(r *run) error {
	r.issuer.mu.Lock()
	token := r.issuer.latest.value
	r.issuer.mu.Unlock()
	r.issuer.SetScript(Script{Err: errors.New("cannot renew " + token)})
	if err := r.poll(59 * time.Minute); err != nil {
		return err
	}
	time.Sleep(2 * time.Minute)
	if took, err := r.request(r.ctx); err == nil {
		return unexpected("an error", took, err)
	}
	return nil
}

// outliveLogin ends the login and lets its last token expire.
func (r *run) outliveLogin() {
	r.issuer.LogOut()
	time.Sleep(2 * time.Hour)
}

// needsLoginAfter checks that a request ends in the typed error after wait.
func (r *run) needsLoginAfter(wait time.Duration) error {
	took, err := r.request(r.ctx)
	var expired *tokensource.ExpiredTokenError
	if !errors.As(err, &expired) || !tokensource.NeedsLogin(err) || expired.Hint == "" || took < wait || took > wait+soon {
		return unexpected(fmt.Sprintf("an ExpiredTokenError with a hint after %v", wait), took, err)
	}
	return nil
}

// recovers checks that requests work again, with nothing restarted.
func (r *run) recovers() error {
	time.Sleep(10 * time.Second)
	if took, err := r.request(r.ctx); err != nil {
		return unexpected("success once the cause is gone", took, err)
	}
	return nil
}

func unexpected(want string, took time.Duration, err error) error {
	return fmt.Errorf("want %s; after %v, got: %w", want, took, cmp.Or(err, errors.New("no error")))
}
