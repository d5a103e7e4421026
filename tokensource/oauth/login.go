package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
)

// StoredLogin returns a Source for the login that [SaveLogin] stored under key.
// Any number of processes may use it at once. They share the access token as
// well, so the Source needs no [share.Source] around it. Give each Renewer a
// Source of its own; those of one login may ask for different scopes.
//
// A refresh token is sent under the store's lock, and only once it has been
// marked there as in use. The reply is awaited for a minute, or to the end of a
// longer fetch timeout, and saved even if the fetch has been given up. The
// Renewer's Close waits for that, so call it before the process exits.
//
// If saving fails, the Source keeps the new token and tries again each second:
// for 5 seconds within the fetch, and then, with a warning, in the background.
// It sends nothing more until it has saved.
//
// Other processes leave a marked token alone until 30 seconds before their
// access token expires, or the last 30% of a life under 100 seconds. Then, or
// at once if they have none, they give the holder 5 seconds to save and try
// the marked token.
//
// A login that is saved or deleted during a refresh stays so. A new refresh
// token is saved even if the rest of its reply is unusable, and a reply with
// none keeps the old one. A stored login that is damaged or of a newer format
// is a permanent error, and is left as it is.
//
// A key with no login gives a [*tokensource.ExpiredTokenError].
func StoredLogin(c Config, store share.Store, key string) tokensource.Source[string] {
	l := newLogin(c, loginStore{store, key})
	return sealed.Source(l.String(), l.Token)
}

// renewalWait is how long a process that has found a usable token waits for a
// turn to renew it. Whoever has the lock is trying the same, and may be failing.
const renewalWait = 500 * time.Millisecond

type login struct {
	*endpoint
	store loginStore
	id    string                 // signs this Source's marks
	slot  string                 // where its access token is in the record
	last  atomic.Pointer[access] // the latest answer; never nil

	// turn is a lock that can be waited for under a context. It covers the rest.
	turn    chan struct{}
	unsaved *reservation // one whose outcome the store has yet to be told
}

func newLogin(c Config, store loginStore) *login {
	c.Hint = cmp.Or(c.Hint, "log in again")
	e := newEndpoint(c)
	c = e.config
	scopes := strings.Join(slices.Sorted(slices.Values(c.Scopes)), " ")
	asking := []string{cmp.Or(c.TokenURL, c.Issuer), c.ClientID, scopes, c.Params.Encode()}
	if c.IDToken {
		asking = append(asking, "id_token")
	}
	slot := digest(strings.Join(asking, "\n"))
	l := &login{endpoint: e, store: store, id: rand.Text(), slot: slot, turn: make(chan struct{}, 1)}
	l.last.Store(&access{})
	return l
}

func (l *login) Token(ctx context.Context) (tokensource.Token[string], error) {
	if l.configErr != nil {
		return tokensource.Token[string]{}, l.configErr
	}
	got, err := l.answer(ctx)
	if err != nil {
		return tokensource.Token[string]{}, err
	}
	if ctx.Err() == nil { // or else nobody may be listening, and the next fetch should get it
		l.last.Store(&got)
	}
	return got.token(l.config.Hint), nil
}

// answer returns an access token. One that is stored, usable and newer than the
// last answer does not depend on the refresh lock.
func (l *login) answer(ctx context.Context) (access, error) {
	r, err := l.store.read(ctx)
	if err != nil {
		return access{}, err
	}
	stored, last := r.Access[l.slot], l.last.Load()
	stored.cached = true
	switch stage := stored.stage(ctx); {
	case stage == expired, stored.Token == last.Token, !stored.FetchedAt.After(last.FetchedAt):
		return l.renew(ctx, func() {})
	case stage == fresh:
		return stored, nil
	}

	waitCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := time.AfterFunc(renewalWait, cancel)
	defer limit.Stop()
	got, err := l.renew(waitCtx, func() { limit.Stop() })
	if err != nil && waitCtx.Err() != nil && stored.stage(ctx) != expired {
		return stored, nil
	}
	return got, err
}

// renew takes the turn and the refresh lock, and calls locked once it has both.
func (l *login) renew(ctx context.Context, locked func()) (got access, err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return access{}, fmt.Errorf("an earlier refresh is still running: %w", ctx.Err())
	}
	if _, err := l.save(ctx); err != nil {
		return access{}, fmt.Errorf("the last attempt to refresh is not saved yet: %w", err)
	}
	lockErr := l.store.lock(ctx, func(ctx context.Context) {
		locked()
		var outdated bool
		if got, outdated, err = l.refresh(ctx); outdated {
			got, _, err = l.refresh(ctx)
		}
	})
	return got, cmp.Or(lockErr, err)
}

// refresh redeems the refresh token, unless another process has just stored an
// access token. outdated reports that it failed and the store has had another
// refresh token put in it meanwhile. It needs the refresh lock.
func (l *login) refresh(ctx context.Context) (got access, outdated bool, err error) {
	var (
		last       = l.last.Load()
		stored     access
		reserved   *reservation
		reserveErr error
	)
	// Being asked again means that the last answer will no longer do.
	serves := func(worst stage) bool { return stored.Token != last.Token && stored.stage(ctx) <= worst }
	err = l.store.edit(ctx, func(r *record) bool {
		if stored = r.Access[l.slot]; !serves(fresh) {
			reserved, reserveErr = l.reserve(r, min(stored.stage(ctx), last.stage(ctx)))
		}
		return reserved != nil
	})
	stored.cached = true
	switch err = cmp.Or(err, reserveErr); {
	case err == nil && reserved == nil:
		return stored, false, nil
	case err == nil:
		if got, outdated, err = l.redeem(ctx, reserved); err == nil || outdated {
			return got, outdated, err
		}
	case reserved != nil:
		l.unsaved = reserved // the mark may have been written all the same
	}
	if !serves(nearlyExpired) {
		return access{}, false, err
	}
	// A failed renewal does not discard a usable token, whoever fetched it.
	l.warn(ctx, "could not renew the login's access token", err)
	return stored, false, nil
}

func (l *login) warn(ctx context.Context, message string, err error) {
	tokensource.Logger(ctx).LogAttrs(ctx, slog.LevelWarn, "credfresh: "+message,
		slog.String("credential", l.String()),
		slog.String("error", redact.Text(err.Error())))
}
