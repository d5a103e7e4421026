package oauth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// takeoverWait is how long the holder of a mark is given to save once another
// process has reserved its token. It is several of the holder's attempts, and
// fits between a Renewer's last attempt and the end of a typical token.
const takeoverWait = 5 * time.Second

// A reservation is one Source's hold on a refresh token, and what came of it.
type reservation struct {
	token   string
	earlier mark // another's mark, which this one replaced
	reply        // zero if the issuer granted nothing
}

func (res *reservation) rotated() bool {
	return res.refreshToken != "" && res.refreshToken != res.token
}

// reserve marks r's refresh token as in use, or says why it must not be sent.
// best is the stage of the best access token at hand.
func (l *login) reserve(r *record, best stage) (*reservation, error) {
	switch {
	case r.RefreshToken == "":
		return nil, &tokensource.ExpiredTokenError{Err: fmt.Errorf("there is no %v", l.store), Hint: l.config.Hint}
	case r.InUse.By != "" && best < nearlyExpired:
		return nil, fmt.Errorf("%v: another process began a refresh at %s and has not saved the result; "+
			"its refresh token is left alone until the access token is nearly out", l.store, r.InUse.Since.UTC().Format("15:04 UTC"))
	}
	res := &reservation{token: r.RefreshToken, earlier: r.InUse}
	r.InUse = mark{By: l.id, Since: time.Now().UTC()}
	return res, nil
}

// awaitHolder gives the holder of the mark that res replaced, if there was one,
// a last chance to save. It returns an error unless res may then be redeemed.
//
// The age of that mark proves nothing, since the store may have been failing
// for everyone. Only now that it has taken a write is it known to work.
//
// The wait goes on past the deadline of ctx, or a short fetch timeout would
// never get past a mark.
func (l *login) awaitHolder(ctx context.Context, res *reservation) error {
	if res.earlier.By == "" {
		return nil
	}
	for range takeoverWait / saveGap {
		if errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		}
		time.Sleep(saveGap)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
		r, err := l.store.read(ctx)
		cancel()
		if err != nil {
			return err
		} else if r.RefreshToken != res.token || r.InUse.By != l.id {
			return fmt.Errorf("%v: another process is refreshing it", l.store)
		}
	}
	return nil
}
