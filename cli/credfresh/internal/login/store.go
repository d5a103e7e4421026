package login

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

// A Stored is the place of one login. Its folder and its key are part of the stored format.
type Stored struct {
	Store share.Store
	Key   string
}

// Locate returns the place of a credential's login. The issuer and the client are in the
// key, so that an edited file cannot send a refresh token to somebody else.
func Locate(name string, c oauth.Config) (Stored, error) {
	dir, err := stateDir()
	if err != nil {
		return Stored{}, tokensource.Permanent(fmt.Errorf("there is no folder for logins: %w", err))
	}
	return Stored{share.Dir(filepath.Join(dir, "credfresh", "logins")), name + " " + cmp.Or(c.Issuer, c.TokenURL) + " " + c.ClientID}, nil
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
