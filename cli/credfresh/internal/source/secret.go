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

// following returns a Source that reads a secret at each fetch, and has build make a
// new Source whenever that has changed. A secret that is unusable now is a permanent
// error. Later it is retried, since a file is so for a moment while it is rewritten.
func following(settings *setting.Value, secret setting.Secret, build func(secret string) (tokensource.Source[string], error)) (tokensource.Source[string], error) {
	var (
		mu     sync.Mutex
		last   string
		source tokensource.Source[string]
	)
	current := func() (tokensource.Source[string], error) {
		mu.Lock()
		defer mu.Unlock()
		text, err := secret.Read(settings)
		if err != nil {
			return nil, secretError(settings, secret, err)
		}
		if source == nil || text != last {
			built, err := build(text)
			if err != nil {
				return nil, err
			}
			source, last = built, text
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
