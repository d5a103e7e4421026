package source

import (
	"errors"

	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/issuer"
)

// issuerURL declares a key whose value is an address that secrets are sent to.
func issuerURL(name, help string) setting.Key[string] {
	return setting.New(name, "URL", help, func(address string) (string, error) {
		switch u, err := issuer.ParseURL(address); {
		case err != nil:
			return "", err
		case u.User != nil:
			return "", errors.New("cannot hold a user or a password")
		case issuer.CheckPrivate(u) != nil:
			return "", errors.New("must begin with https://, since others could read what is sent over plain HTTP")
		}
		return address, nil
	})
}
