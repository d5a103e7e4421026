package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/credfresh/credfresh/internal/input"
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
	refreshToken = input.Trim(refreshToken)
	if err := checkRefreshToken(refreshToken); err != nil {
		return err
	}
	return loginStore{store, key}.edit(ctx, func(r *record) bool {
		if r.knows(refreshToken) {
			return false
		}
		*r = record{RefreshToken: refreshToken, Spent: r.Spent}
		return true
	})
}

// DeleteLogin deletes the login that is stored under key, with its access tokens.
// It waits for a refresh that is under way, and returns the last refresh token, so
// that the caller can revoke it. That is empty if there was no login, or a damaged
// one. A value of a newer format or of another kind is an error, and is left as it is.
func DeleteLogin(ctx context.Context, store share.Store, key string) (refreshToken string, err error) {
	s := loginStore{store, key}
	lockErr := s.lock(ctx, func(ctx context.Context) {
		err = s.update(ctx, key, func(_ context.Context, old []byte) ([]byte, error) {
			r, err := decode(old)
			if err != nil && !errors.Is(err, errDamaged) {
				return old, err
			}
			refreshToken = r.RefreshToken
			return nil, nil
		})
	})
	if err = cmp.Or(lockErr, err); err != nil {
		return "", err
	}
	return refreshToken, nil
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

// A loginStore is the place of one login in a store.
type loginStore struct {
	store share.Store
	key   string
}

func (s loginStore) String() string {
	if named, ok := s.store.(fmt.Stringer); ok {
		return fmt.Sprintf("login %q in %s", s.key, named)
	}
	return fmt.Sprintf("login %q", s.key)
}

// edit passes the record to change, and saves it if change reports true.
func (s loginStore) edit(ctx context.Context, change func(*record) bool) error {
	return s.update(ctx, s.key, func(_ context.Context, old []byte) ([]byte, error) {
		r, err := decode(old)
		if err != nil || !change(&r) {
			return old, err
		}
		return r.encode()
	})
}

// read returns the record. It does not wait for a refresh.
func (s loginStore) read(ctx context.Context) (found record, err error) {
	err = s.edit(ctx, func(r *record) bool {
		found = *r
		return false
	})
	return found, err
}

// lock runs f while no other process is refreshing. The lock is a key of its
// own, because a store saves only as it unlocks and f must save twice.
func (s loginStore) lock(ctx context.Context, f func(context.Context)) error {
	ran := false
	err := s.update(ctx, s.lockKey(), func(ctx context.Context, old []byte) ([]byte, error) {
		ran = true
		f(ctx)
		return old, nil
	})
	if ran {
		return nil // a failure to unlock undoes nothing
	}
	return err
}

func (s loginStore) lockKey() string {
	const suffix, longestKey = " (lock)", 1 << 10 // a store's own limit
	if len(s.key) <= longestKey && len(s.key+suffix) > longestKey {
		return digest(s.key) + suffix
	}
	return s.key + suffix
}

func (s loginStore) update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	if s.store == nil {
		return tokensource.Permanent(fmt.Errorf("%v has no store", s))
	}
	if err := s.store.Update(ctx, key, change); err != nil {
		return fmt.Errorf("%v: %w", s, err)
	}
	return nil
}
