package oauth

import (
	"context"
	"sync"

	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

// RefreshToken returns a Source for a login that is kept in memory only. It
// suits an issuer that does not rotate refresh tokens, or a login that need not
// outlast the process.
//
// If the issuer rotates the token, the Source goes on with the new one and
// logs a warning, once: the token given here is then spent, and no other
// process or later run may use it. [StoredLogin] has no such limit.
func RefreshToken(c Config, refreshToken string) tokensource.Source[string] {
	store := &memory{}
	s := &memoryLogin{login: newLogin(c, loginStore{store, memoryKey})}
	if err := SaveLogin(context.Background(), store, memoryKey, refreshToken); err != nil {
		s.configErr = err
	}
	return sealed.Source(s.String(), s.Token)
}

type memoryLogin struct {
	*login
	warning sync.Once
}

func (s *memoryLogin) Token(ctx context.Context) (tokensource.Token[string], error) {
	token, err := s.login.Token(ctx)
	if r, _ := s.store.read(ctx); r.Rotated { // memory does not fail
		tokensource.KeepSource(ctx)
		s.warning.Do(func() {
			tokensource.Logger(ctx).WarnContext(ctx,
				"credfresh: the issuer rotated the refresh token, so the login will end with this process; oauth.StoredLogin would keep it",
				"credential", s.String())
		})
	}
	return token, err
}

const memoryKey = "memory"

// memory is the store of a single Source, whose turn does for the refresh lock.
type memory struct {
	mu    sync.Mutex
	value []byte
}

func (m *memory) Update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	if key != memoryKey {
		_, err := change(ctx, nil)
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	next, err := change(ctx, m.value)
	if err == nil {
		m.value = next
	}
	return err
}
