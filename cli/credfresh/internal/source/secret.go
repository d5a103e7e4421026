package source

import (
	"context"
	"crypto"
	"fmt"
	"sync"

	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

var privateKeyKey = setting.NewSecret("private_key", "the private key, in PEM").Multiline()

// parsePrivateKey reads what [privateKeyKey] gave.
func parsePrivateKey(settings *setting.Value, text string) (crypto.Signer, error) {
	key, err := jwt.ParseKey(text)
	if err != nil {
		return nil, secretError(settings, privateKeyKey, err)
	}
	return key, nil
}

func secretError(settings *setting.Value, secret setting.Secret, err error) error {
	key := secret.Env
	if secret.File.In(settings) {
		key = secret.File
	}
	return key.Errorf(settings, "%s cannot be used: %w", key.Name(), err)
}

// readSecret returns a secret as it is now.
func readSecret(settings *setting.Value, secret setting.Secret) (string, error) {
	text, err := secret.Read(settings)
	if err != nil {
		return "", secretError(settings, secret, err)
	}
	return text, nil
}

// following returns a Source that calls read at each fetch, and has build make a new
// Source whenever the secret has changed. A secret that is unusable now is a permanent
// error. Later it is retried, since a file is so for a moment while it is rewritten.
func following[Secret comparable](read func() (Secret, error), build func(Secret) (tokensource.Source[string], error)) (tokensource.Source[string], error) {
	var (
		mu     sync.Mutex
		last   Secret
		source tokensource.Source[string]
	)
	current := func() (tokensource.Source[string], error) {
		mu.Lock()
		defer mu.Unlock()
		secret, err := read()
		if err != nil {
			return nil, err
		}
		if source == nil || secret != last {
			built, err := build(secret)
			if err != nil {
				return nil, err
			}
			source, last = built, secret
		}
		return source, nil
	}

	first, err := current()
	if err != nil {
		return nil, tokensource.Permanent(err)
	}
	return sealed.Source(fmt.Sprint(first), func(ctx context.Context) (tokensource.Token[string], error) {
		source, err := current()
		if err != nil {
			return tokensource.Token[string]{}, err
		}
		return source.Token(ctx)
	}), nil
}
