package oauth

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/url"
	"time"

	"github.com/credfresh/credfresh/internal/issuer"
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

// redeem exchanges a reserved refresh token and saves the outcome. Once it has
// begun, the end of ctx stops nothing, since to hang up would be to lose the new
// token, and the Renewer's Close waits for it, even past the fetch timeout.
func (l *login) redeem(ctx context.Context, res *reservation) (got access, outdated bool, err error) {
	done, err := tokensource.DelayClose(ctx)
	if err == nil {
		defer done()
		err = l.awaitHolder(ctx, res)
	}
	timeout := replyTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(timeout, time.Until(deadline))
	}
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		requestCtx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		res.reply, err = l.request(requestCtx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {res.token}}, issuer.Person)
	}
	if errors.Is(err, tokensource.ErrExpiredToken) {
		res.earlier = mark{} // a dead token needs no guarding
	}

	l.unsaved = res
	limit := time.Now().Add(saveWait)
	replaced, saveErr := l.save(ctx)
	for saveErr != nil && res.rotated() && time.Now().Before(limit) {
		time.Sleep(saveGap)
		replaced, saveErr = l.save(ctx)
	}
	if saveErr != nil {
		message := "could not save the refresh and will keep trying"
		if res.rotated() {
			message += "; the login may be lost if this process ends first"
		}
		l.warn(ctx, message, saveErr)
		l.saveLater(tokensource.Logger(ctx))
	}
	return res.access, replaced && err != nil, err
}

// save settles the unsaved reservation, if there is one, and reports whether the
// store had moved on to another refresh token or to none. It needs the turn.
func (l *login) save(ctx context.Context) (replaced bool, err error) {
	res := l.unsaved
	if res == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err = l.store.edit(ctx, func(r *record) bool {
		replaced = r.RefreshToken != res.token
		return !replaced && l.apply(ctx, res, r)
	})
	if err != nil {
		return false, err
	}
	l.unsaved = nil
	return replaced, nil
}

// apply records what came of res in r, which still holds the reserved token, and
// reports whether that changed anything.
func (l *login) apply(ctx context.Context, res *reservation, r *record) bool {
	switch {
	case res.rotated():
		r.rotate(res.refreshToken)
		r.InUse = mark{}
	case r.InUse.By != l.id:
		return false // another has reserved it since, and will tell its own outcome
	case res.access.Token != "":
		r.InUse = mark{}
	default:
		r.InUse = res.earlier // whose holder may yet have the successor
	}
	if res.access.Token != "" {
		kept := map[string]access{}
		maps.Copy(kept, r.Access)
		maps.DeleteFunc(kept, func(_ string, a access) bool { return a.stage(ctx) == expired })
		kept[l.slot] = res.access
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
		// The fetch's context would tell the store that the refresh lock is still held.
		if _, err := l.save(context.Background()); err != nil {
			l.saveLater(logger)
			return
		}
		logger.Info("credfresh: the refresh is now saved", "credential", l.String())
	})
}
