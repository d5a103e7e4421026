package oauth_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource/oauth"
)

const key = "login"

// A disk is what the processes of a test share, in virtual time.
type disk struct {
	mu     sync.Mutex
	locks  map[string]chan struct{}
	values map[string][]byte
}

func newDisk() *disk { return &disk{locks: map[string]chan struct{}{}, values: map[string][]byte{}} }

// loggedIn returns an issuer and a disk that holds a login to it.
func loggedIn(t *testing.T) (*issuer, *disk) {
	t.Helper()
	i, d := newIssuer(), newDisk()
	require.NoError(t, oauth.SaveLogin(t.Context(), d, key, i.logIn()))
	return i, d
}

func (d *disk) get() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return string(d.values[key])
}

func (d *disk) set(value string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.values[key] = []byte(value)
}

func (d *disk) Update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	d.mu.Lock()
	if d.locks[key] == nil {
		d.locks[key] = make(chan struct{}, 1)
	}
	lock := d.locks[key]
	d.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	d.mu.Lock()
	old := d.values[key]
	d.mu.Unlock()
	next, err := change(ctx, old)
	if err == nil {
		d.mu.Lock()
		d.values[key] = next
		d.mu.Unlock()
	}
	return err
}

// A fault is what happens to a write.
type fault int

const (
	healthy     fault = iota
	lost              // it fails
	unconfirmed       // it lands, and is reported as failed
	down              // it fails, and so does a read
)

var errWrite = errors.New("no space left on device")

// A link is one process's way to a disk.
type link struct {
	disk *disk
	mu   sync.Mutex
	next func() fault
	down bool
}

func (l *link) fail(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next, l.down = func() fault { return f }, f == down
}

func (l *link) isDown() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down
}

func (l *link) draw() fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == nil {
		return healthy
	}
	return l.next()
}

func (l *link) Update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	if l.isDown() {
		return errors.New("connection refused")
	}
	f := healthy
	err := l.disk.Update(ctx, key, func(ctx context.Context, old []byte) ([]byte, error) {
		next, err := change(ctx, old)
		if err == nil && !bytes.Equal(next, old) {
			if f = l.draw(); f == lost {
				return nil, errWrite
			}
		}
		return next, err
	})
	if f == unconfirmed {
		return errWrite
	}
	return err
}
