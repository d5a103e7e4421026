package oauth

import (
	"context"
	"errors"
	"fmt"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
)

// SaveLogin stores the refresh token of a new login for [StoredLogin]. Running
// processes take it up at their next fetch.
//
// It does nothing if the token is already stored, or began one of the key's
// last 32 logins and has since rotated. So every process may call it at every
// start with a token from its configuration, unless logins also come another
// way: a token that never rotated replaces a newer login. It does not
// overwrite a value that it cannot read.
func SaveLogin(ctx context.Context, store share.Store, key, refreshToken string) error {
	refreshToken = trim(refreshToken)
	if err := checkRefreshToken(refreshToken); err != nil {
		return err
	}
	return vault{store, key}.edit(ctx, func(r *record) bool {
		if r.knows(refreshToken) {
			return false
		}
		*r = record{RefreshToken: refreshToken, Spent: r.Spent}
		return true
	})
}

func checkRefreshToken(token string) error {
	switch {
	case token == "":
		return tokensource.Permanent(errors.New("the refresh token is empty; many issuers give one only for the scope offline_access"))
	case len(token) > maxReply:
		return tokensource.Permanent(fmt.Errorf("the refresh token is above the limit of %d KiB", maxReply>>10))
	case !wellFormed(token):
		return tokensource.Permanent(errors.New("the refresh token is not one line of text"))
	}
	return nil
}

// A vault is the place of one login in a store.
type vault struct {
	store share.Store
	key   string
}

func (v vault) String() string {
	if named, ok := v.store.(fmt.Stringer); ok {
		return fmt.Sprintf("login %q in %s", v.key, named)
	}
	return fmt.Sprintf("login %q", v.key)
}

// edit passes the record to change, and saves it if change reports true.
func (v vault) edit(ctx context.Context, change func(*record) bool) error {
	return v.update(ctx, v.key, func(_ context.Context, old []byte) ([]byte, error) {
		r, err := decode(old)
		if err != nil || !change(&r) {
			return old, err
		}
		return r.encode()
	})
}

// lock runs f while no other process is refreshing. The lock is a key of its
// own, because a store saves only as it unlocks and f must save twice.
func (v vault) lock(ctx context.Context, f func(context.Context)) error {
	ran := false
	err := v.update(ctx, v.key+" (lock)", func(ctx context.Context, old []byte) ([]byte, error) {
		ran = true
		f(ctx)
		return old, nil
	})
	if ran {
		return nil // trouble in unlocking undoes nothing
	}
	return err
}

func (v vault) update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	if v.store == nil {
		return tokensource.Permanent(fmt.Errorf("%v has no store", v))
	}
	if err := v.store.Update(ctx, key, change); err != nil {
		return fmt.Errorf("%v: %w", v, err)
	}
	return nil
}
