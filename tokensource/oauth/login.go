package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
)

// StoredLogin returns a Source for the login that [SaveLogin] stored under key.
// Any number of processes may use it at once. They share the access token as
// well, so the Source needs no [share.Source] around it. Give each Renewer a
// Source of its own; those of one login may ask for different scopes.
//
// A refresh token is spent under the store's lock, and only once it has been
// marked there as in use. The reply is awaited and saved even if the fetch is
// cancelled, so close the Renewer before the process exits. If saving fails,
// the Source keeps the new token and tries again each second: for 5 seconds
// within the fetch, and then, with a warning, in the background. Other
// processes leave a marked token alone until their access token is nearly out.
//
// A key with no login gives a [*tokensource.ExpiredTokenError].
func StoredLogin(c Config, store share.Store, key string) tokensource.Source[string] {
	return newLogin(c, vault{store, key})
}

type login struct {
	*endpoint
	vault vault
	id    string // signs this Source's marks
	slot  string // where its access token is in the record

	// turn is a lock that can be waited for under a context. It covers the rest.
	turn    chan struct{}
	last    access // the latest answer
	unsaved *claim // one whose outcome the store has yet to be told
}

func newLogin(c Config, v vault) *login {
	c.Hint = cmp.Or(c.Hint, "log in again")
	e := newEndpoint(c)
	c = e.config
	scopes := strings.Join(slices.Sorted(slices.Values(c.Scopes)), " ")
	slot := digest(strings.Join([]string{c.TokenURL, c.ClientID, scopes, c.Params.Encode()}, "\n"))
	return &login{endpoint: e, vault: v, id: rand.Text(), slot: slot, turn: make(chan struct{}, 1)}
}

func (l *login) Token(ctx context.Context) (tokensource.Token[string], error) {
	var none tokensource.Token[string]
	if l.mistake != nil {
		return none, l.mistake
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return none, fmt.Errorf("an earlier refresh is still running: %w", ctx.Err())
	}
	if _, err := l.save(ctx); err != nil {
		return none, fmt.Errorf("the last attempt to refresh is not saved yet: %w", err)
	}

	var got access
	var err error
	lockErr := l.vault.lock(ctx, func(ctx context.Context) {
		var outdated bool
		if got, outdated, err = l.answer(ctx); outdated {
			got, _, err = l.answer(ctx)
		}
	})
	if err = cmp.Or(lockErr, err); err != nil {
		return none, err
	}
	if ctx.Err() == nil { // or else nobody may be listening, and the next fetch should get it
		l.last = got
	}
	return got.token(l.config.Hint), nil
}

// answer returns the stored access token if that will do, and otherwise
// refreshes. outdated reports that the refresh failed and the store has had
// another refresh token put in it meanwhile. It needs the vault's lock.
func (l *login) answer(ctx context.Context) (got access, outdated bool, err error) {
	var (
		stored   access
		claimed  *claim
		obstacle error
	)
	// Being asked again means that the last answer will no longer do.
	news := func(worst stage) bool { return stored.Token != l.last.Token && stored.stage(ctx) <= worst }
	err = l.vault.edit(ctx, func(r *record) bool {
		if stored = r.Access[l.slot]; !news(fresh) {
			claimed, obstacle = l.claim(r, min(stored.stage(ctx), l.last.stage(ctx)))
		}
		return claimed != nil
	})
	switch err = cmp.Or(err, obstacle); {
	case err == nil && claimed == nil:
		stored.cached = true
		return stored, false, nil
	case err == nil:
		if got, outdated, err = l.spend(ctx, claimed); err == nil || outdated {
			return got, outdated, err
		}
	case claimed != nil:
		l.unsaved = claimed // the mark may have been written all the same
	}
	if !news(nearlyOut) {
		return access{}, false, err
	}
	// A failed renewal does not discard a usable token, whoever fetched it.
	l.warn(ctx, "could not renew the login's access token", err)
	stored.cached = true
	return stored, false, nil
}

func (l *login) warn(ctx context.Context, message string, err error) {
	tokensource.Logger(ctx).LogAttrs(ctx, slog.LevelWarn, "credfresh: "+message,
		slog.String("credential", l.String()),
		slog.String("error", redact.Text(err.Error())))
}
