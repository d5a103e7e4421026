package oauth

import (
	"context"
	"maps"
	"net/url"
	"time"

	"github.com/credfresh/credfresh/internal/fetchlog"
	"github.com/credfresh/credfresh/internal/lifetime"
)

const (
	replyTimeout = time.Minute // the least that a reply is waited for
	saveTimeout  = 10 * time.Second
	saveGap      = time.Second
)

// An outcome is what came of claiming a refresh token.
type outcome struct {
	spent   string // the token that was claimed
	earlier mark   // another's mark, which the claim replaced
	reply          // zero if the issuer granted nothing
}

// spend exchanges a claimed refresh token and saves the outcome. From here on
// the end of ctx stops nothing: to hang up would be to lose the new token.
func (l *login) spend(ctx context.Context, o *outcome) (got access, outdated bool, err error) {
	timeout := replyTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(timeout, time.Until(deadline))
	}
	ctx = context.WithoutCancel(ctx)
	requestCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	o.reply, err = l.request(requestCtx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {o.spent}})

	l.unsaved = o
	replaced, saveErr := l.save(ctx)
	if saveErr != nil {
		l.warn(ctx, "could not save the refresh and will keep trying; the login may be lost if this process ends first", saveErr)
		// ctx itself would tell the store that the vault's lock is still held.
		l.saveLater(lifetime.WithRules(fetchlog.With(context.Background(), fetchlog.From(ctx)), lifetime.RulesFrom(ctx)))
	}
	return o.access, replaced && err != nil, err
}

// save writes the unsaved outcome, if there is one, and reports whether the
// store had moved on to another refresh token. It needs the turn.
func (l *login) save(ctx context.Context) (replaced bool, err error) {
	o := l.unsaved
	if o == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err = l.vault.edit(ctx, func(r *record) bool {
		if r.RefreshToken == "" && o.refreshToken != "" {
			r.RefreshToken = o.spent // the store lost the login, and this is the only copy
		}
		replaced = r.RefreshToken != o.spent
		return !replaced && l.apply(o, r, lifetime.RulesFrom(ctx))
	})
	if err != nil {
		return false, err
	}
	l.unsaved = nil
	return replaced, nil
}

// apply records o in r, which still holds the spent token, and reports whether
// that changed anything.
func (l *login) apply(o *outcome, r *record, rules lifetime.Rules) bool {
	switch {
	case o.refreshToken != "" && o.refreshToken != o.spent:
		r.rotate(o.refreshToken)
		r.InUse = mark{}
	case r.InUse.By != l.id:
		return false // another has claimed it since, and will tell its own outcome
	case o.access.Token != "":
		r.InUse = mark{}
	default:
		r.InUse = o.earlier // whose holder may yet have the successor
	}
	if o.access.Token != "" {
		kept := map[string]access{}
		maps.Copy(kept, r.Access)
		maps.DeleteFunc(kept, func(_ string, a access) bool { return a.stage(rules) == out })
		kept[l.slot] = o.access
		r.Access = kept
	}
	return true
}

// saveLater keeps trying to save for as long as the process lives, since other
// processes need the token sooner than this one's next fetch.
func (l *login) saveLater(ctx context.Context) {
	time.AfterFunc(saveGap, func() {
		l.turn <- struct{}{}
		defer func() { <-l.turn }()
		if _, err := l.save(ctx); err != nil {
			l.saveLater(ctx)
			return
		}
		fetchlog.From(ctx).InfoContext(ctx, "credfresh: the refresh is now saved", "credential", l.String())
	})
}
