package oauth

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/url"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	replyTimeout = time.Minute // the least that a reply is waited for
	saveTimeout  = 10 * time.Second
	saveGap      = time.Second

	// saveWait is how long a fetch stays with a rotated token that it cannot
	// save, since the process may end as soon as the fetch does.
	saveWait = 5 * time.Second
)

// spend exchanges a claimed refresh token and saves the outcome. From here on
// the end of ctx stops nothing: to hang up would be to lose the new token.
func (l *login) spend(ctx context.Context, c *claim) (got access, outdated bool, err error) {
	timeout := replyTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(timeout, time.Until(deadline))
	}
	ctx = context.WithoutCancel(ctx)
	if err = l.awaitHolder(ctx, c); err == nil {
		requestCtx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		c.reply, err = l.request(requestCtx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.token}})
	}
	if errors.Is(err, tokensource.ErrExpiredToken) {
		c.earlier = mark{} // a dead token needs no guarding
	}

	l.unsaved = c
	limit := time.Now().Add(saveWait)
	replaced, saveErr := l.save(ctx)
	for saveErr != nil && c.rotated() && time.Now().Before(limit) {
		time.Sleep(saveGap)
		replaced, saveErr = l.save(ctx)
	}
	if saveErr != nil {
		message := "could not save the refresh and will keep trying"
		if c.rotated() {
			message += "; the login may be lost if this process ends first"
		}
		l.warn(ctx, message, saveErr)
		l.saveLater(tokensource.Logger(ctx))
	}
	return c.access, replaced && err != nil, err
}

// save settles the unsaved claim, if there is one, and reports whether the
// store had moved on to another refresh token or to none. It needs the turn.
func (l *login) save(ctx context.Context) (replaced bool, err error) {
	c := l.unsaved
	if c == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err = l.vault.edit(ctx, func(r *record) bool {
		replaced = r.RefreshToken != c.token
		return !replaced && l.apply(ctx, c, r)
	})
	if err != nil {
		return false, err
	}
	l.unsaved = nil
	return replaced, nil
}

// apply records what came of c in r, which still holds the claimed token, and
// reports whether that changed anything.
func (l *login) apply(ctx context.Context, c *claim, r *record) bool {
	switch {
	case c.rotated():
		r.rotate(c.refreshToken)
		r.InUse = mark{}
	case r.InUse.By != l.id:
		return false // another has claimed it since, and will tell its own outcome
	case c.access.Token != "":
		r.InUse = mark{}
	default:
		r.InUse = c.earlier // whose holder may yet have the successor
	}
	if c.access.Token != "" {
		kept := map[string]access{}
		maps.Copy(kept, r.Access)
		maps.DeleteFunc(kept, func(_ string, a access) bool { return a.stage(ctx) == out })
		kept[l.slot] = c.access
		r.Access = kept
	}
	return true
}

// saveLater keeps trying to save for as long as the process lives, since other
// processes need the token sooner than this one's next fetch.
func (l *login) saveLater(logger *slog.Logger) {
	time.AfterFunc(saveGap, func() {
		l.turn <- struct{}{}
		defer func() { <-l.turn }()
		// The fetch's context would tell the store that the vault's lock is still held.
		if _, err := l.save(context.Background()); err != nil {
			l.saveLater(logger)
			return
		}
		logger.Info("credfresh: the refresh is now saved", "credential", l.String())
	})
}
