package oauth

import (
	"context"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// takeoverWait is how long the holder of a mark is given to save once another
// process has claimed its token. It is several of the holder's attempts, and
// fits between a Renewer's last attempt and the end of a typical token.
const takeoverWait = 5 * time.Second

// A claim is one Source's hold on a refresh token, and what came of it.
type claim struct {
	token   string
	earlier mark // another's mark, which the claim replaced
	reply        // zero if the issuer granted nothing
}

func (c *claim) rotated() bool { return c.refreshToken != "" && c.refreshToken != c.token }

// claim marks r's refresh token as in use, or says why it must not be spent.
// best is the stage of the best access token at hand.
func (l *login) claim(r *record, best stage) (*claim, error) {
	switch {
	case r.RefreshToken == "":
		return nil, &tokensource.ExpiredTokenError{Err: fmt.Errorf("there is no %v", l.vault), Hint: l.config.Hint}
	case r.InUse.By != "" && best < nearlyOut:
		return nil, fmt.Errorf("%v: another process began a refresh at %s and has not saved the result; "+
			"its refresh token is left alone until the access token is nearly out", l.vault, r.InUse.Since.UTC().Format("15:04 UTC"))
	}
	c := &claim{token: r.RefreshToken, earlier: r.InUse}
	r.InUse = mark{By: l.id, Since: time.Now().UTC()}
	return c, nil
}

// awaitHolder gives the holder of the mark that c replaced, if there was one,
// a last chance to save. It returns an error unless c may then be spent.
//
// The age of that mark proves nothing, since the store may have been failing
// for everyone. Only now that it has taken a write is it known to work.
func (l *login) awaitHolder(ctx context.Context, c *claim) error {
	if c.earlier.By == "" {
		return nil
	}
	for range takeoverWait / saveGap {
		time.Sleep(saveGap)
		ours := false
		ctx, cancel := context.WithTimeout(ctx, saveTimeout)
		err := l.vault.edit(ctx, func(r *record) bool {
			ours = r.RefreshToken == c.token && r.InUse.By == l.id
			return false
		})
		cancel()
		if err != nil {
			return err
		} else if !ours {
			return fmt.Errorf("%v: another process is refreshing it", l.vault)
		}
	}
	return nil
}
