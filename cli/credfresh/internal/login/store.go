package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

// Source returns the tokens of the login that [OAuth.LogIn] has stored for a credential.
func Source(name string, c oauth.Config) (tokensource.Source[string], error) {
	stored, err := locate(name, c)
	if err != nil {
		return nil, err
	}
	src := oauth.StoredLogin(c, stored.store, stored.key)
	return sealed.Source(fmt.Sprint(src), func(ctx context.Context) (tokensource.Token[string], error) {
		token, err := src.Token(ctx)
		if failure := failureIn(err); failure != nil && failure.Code == "invalid_scope" {
			// Most likely the scope was added to the file after the login, so a new one does help.
			err = &tokensource.ExpiredTokenError{Err: errors.New("the login lacks one of the scopes: " + failure.Error())}
		}
		return token, err
	}), nil
}

// A place is where one login is kept. Its folder and its key are part of the stored format.
type place struct {
	store share.Store
	key   string
}

// locate returns the place of a credential's login. The issuer and the client are in the
// key, so that an edited file cannot send a refresh token to somebody else.
func locate(name string, c oauth.Config) (place, error) {
	dir, err := stateDir()
	if err != nil {
		return place{}, tokensource.Permanent(fmt.Errorf("there is no folder for logins: %w", err))
	}
	return place{share.Dir(filepath.Join(dir, "credfresh", "logins")), name + " " + cmp.Or(c.Issuer, c.TokenURL) + " " + c.ClientID}, nil
}

// stateDir is neither the cache, which people empty, nor the configuration, which they copy and publish.
func stateDir() (string, error) {
	if runtime.GOOS == "windows" {
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
