package share_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A fleet is Renewers that have only an issuer and a folder in common, as
// processes do. It is also their Store, which it can break, and their log.
type fleet struct {
	t       *testing.T
	issuer  *tokentest.Issuer
	api     *tokentest.API
	dir     share.Store
	members []*tokensource.Renewer[string]

	updates atomic.Int64

	mu               sync.Mutex
	lockErr, saveErr error
	log              strings.Builder
}

func newFleet(t *testing.T, size int, script tokentest.Script, opts ...tokensource.Option) *fleet {
	issuer := tokentest.NewIssuer(script)
	f := &fleet{t: t, issuer: issuer, api: tokentest.NewAPI(issuer), dir: share.Dir(t.TempDir())}
	for range size {
		f.join(opts...)
	}
	return f
}

func (f *fleet) join(opts ...tokensource.Option) *tokensource.Renewer[string] {
	opts = append(opts, tokensource.WithLogger(slog.New(slog.NewTextHandler(f, nil))))
	r := tokensource.New(share.Source(f.issuer, f, "key"), opts...)
	f.t.Cleanup(func() { _ = r.Close() })
	f.members = append(f.members, r)
	return r
}

func (f *fleet) Update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	f.updates.Add(1)
	f.mu.Lock()
	lockErr, saveErr := f.lockErr, f.saveErr
	f.mu.Unlock()
	if lockErr != nil {
		return lockErr
	}
	return f.dir.Update(ctx, key, func(ctx context.Context, old []byte) ([]byte, error) {
		next, err := change(ctx, old)
		if err != nil {
			return nil, err
		}
		return next, saveErr
	})
}

// breakStore sets the errors of taking the lock and of saving. Either may be nil.
func (f *fleet) breakStore(lockErr, saveErr error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lockErr, f.saveErr = lockErr, saveErr
}

func (f *fleet) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fleet) warnings() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.String()
}

func (f *fleet) fetches() int { return len(f.issuer.Fetches()) }

// call has the given members, or else all, make one request each, together.
func (f *fleet) call(members ...*tokensource.Renewer[string]) {
	if len(members) == 0 {
		members = f.members
	}
	var wg sync.WaitGroup
	for _, r := range members {
		wg.Go(func() { assert.NoError(f.t, r.Do(f.t.Context(), f.api.Call)) })
	}
	wg.Wait()
}

// poll calls every 30 seconds for d.
func (f *fleet) poll(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(30 * time.Second) {
		f.call()
	}
}
