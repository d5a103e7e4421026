package oauth

import (
	"errors"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	// markPatience is how long a process watches another's mark before it may
	// take the token over. It is several of the holder's attempts to save, and
	// well within a Renewer's default retry budget.
	markPatience = 10 * time.Second

	// staleMark is the age at which a mark needs no watching, so that processes
	// too short-lived to watch it are not shut out for good. It is long because
	// the mark's date is from another machine's clock.
	staleMark = 5 * time.Minute
)

var errInUse = errors.New("another process began a refresh and has not saved the result; " +
	"its refresh token is left alone until the access token is nearly out")

// claim marks r's refresh token as in use, or says why it must not be spent.
// best is the stage of the best access token at hand.
func (l *login) claim(r *record, best stage) (*outcome, error) {
	if r.RefreshToken == "" {
		return nil, &tokensource.ExpiredTokenError{Err: fmt.Errorf("there is no %v", l.vault), Hint: l.config.Hint}
	}
	claimed := &outcome{spent: r.RefreshToken}
	// A mark of this Source's own is left from a write that was reported as
	// failed, after which nothing was spent.
	if r.InUse.By != "" && r.InUse.By != l.id {
		if !l.abandoned(r.InUse) || best < nearlyOut {
			return nil, fmt.Errorf("%v: %w", l.vault, errInUse)
		}
		claimed.earlier = r.InUse
	}
	r.InUse = mark{By: l.id, Since: time.Now().UTC()}
	return claimed, nil
}

// abandoned notes that m was seen, and reports whether its holder has had time
// to save.
func (l *login) abandoned(m mark) bool {
	if !m.equal(l.seen) {
		l.seen, l.seenSince = m, time.Now()
	}
	return time.Since(l.seenSince) >= markPatience || time.Since(m.Since) >= staleMark
}
