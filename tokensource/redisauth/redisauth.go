// Package redisauth logs go-redis's connections in with a Renewer's token, and
// gives the open ones each new token before the old one runs out.
//
// Redis takes the token as clear text, so beyond loopback the client needs a TLSConfig.
package redisauth

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/auth"

	"github.com/credfresh/credfresh/tokensource"
)

// A Provider is both a client's StreamingCredentialsProvider and its hook. Give
// it to the client as both: only a hook learns that a login was refused. A
// cluster's own hooks see no login, so add it to each node in
// [redis.ClusterClient.OnNewNode]. Give each client a Provider of its own; any
// number may share a Renewer.
type Provider interface {
	auth.StreamingCredentialsProvider
	redis.Hook
}

// NewProvider returns a Provider of r's tokens. credentials turns a token into
// a user and a password; an empty user means Redis's default one.
//
// r keeps renewing while any connection is open. A login that the server turns
// down is [tokensource.MaybeRefused]: the token is replaced once, and the login
// sent again. When no token can be had, new connections get r's error, and open
// ones are left alone for as long as the server keeps them.
//
// A connection without TLS is a [tokensource.Permanent] error, unless it is to
// loopback or a Unix socket or [WithPlaintext] is given. Closing the client ends
// any wait for a token, and leaves r open.
//
// go-redis renews a pooled connection only while it is free, and a subscriber's
// only from version 9.24.
func NewProvider[T any](r *tokensource.Renewer[T], credentials func(T) (user, password string), opts ...Option) Provider {
	p := &provider[T]{renewer: r, credentials: credentials, watches: map[auth.CredentialsListener]context.CancelFunc{}}
	for _, opt := range opts {
		opt(&p.dialer)
	}
	return p
}

// An Option changes what [NewProvider] does.
type Option func(*dialer)

// WithPlaintext lets the token travel without TLS to any host, where anyone on
// the path can read it. It is for a tunnel, or a Dialer that hides its own TLS.
func WithPlaintext() Option {
	return func(d *dialer) { d.plaintext = true }
}

type provider[T any] struct {
	dialer
	renewer     *tokensource.Renewer[T]
	credentials func(T) (user, password string)

	mu      sync.Mutex // covers the rest
	watches map[auth.CredentialsListener]context.CancelFunc
	recent  []uint64 // hashes of the latest passwords handed out, to tell our logins from the program's own
}

func (p *provider[T]) Subscribe(listener auth.CredentialsListener) (auth.Credentials, auth.UnsubscribeFunc, error) {
	return p.SubscribeWithContext(context.Background(), listener)
}

// SubscribeWithContext is what newer versions of go-redis call. ctx limits only
// the wait for the first token.
func (p *provider[T]) SubscribeWithContext(ctx context.Context, listener auth.CredentialsListener) (auth.Credentials, auth.UnsubscribeFunc, error) {
	var token tokensource.Token[T]
	err := p.whileConnected(ctx, func(ctx context.Context) (err error) {
		token, err = p.renewer.Token(ctx)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	first := p.handOut(token)

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watches[listener] == nil {
		watching, cancel := context.WithCancel(context.Background())
		p.watches[listener] = cancel
		go p.watch(watching, listener, first)
	}
	return first, func() error { p.unsubscribe(listener); return nil }, nil
}

// watch passes on no error, since go-redis would close a connection that works.
func (p *provider[T]) watch(ctx context.Context, listener auth.CredentialsListener, last login) {
	for token, err := range p.renewer.Watch(ctx) {
		if err != nil {
			continue
		}
		if next := p.handOut(token); next.RawCredentials() != last.RawCredentials() {
			last = next
			listener.OnNext(next)
		}
	}
}

func (p *provider[T]) unsubscribe(listener auth.CredentialsListener) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel := p.watches[listener]; cancel != nil {
		cancel()
		delete(p.watches, listener)
	}
}

const rememberedPasswords = 16

var passwordSeed = maphash.MakeSeed()

func (p *provider[T]) handOut(token tokensource.Token[T]) login {
	user, password := p.credentials(token.Value)
	p.mu.Lock()
	defer p.mu.Unlock()
	if hash := maphash.String(passwordSeed, password); !slices.Contains(p.recent, hash) {
		p.recent = append(p.recent[max(0, len(p.recent)+1-rememberedPasswords):], hash)
	}
	return func() (string, string) { return user, password }
}

func (p *provider[T]) handedOut(password string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.recent, maphash.String(passwordSeed, password))
}

// A login is an [auth.Credentials]. It is a function, so that no printer finds its password.
type login func() (user, password string)

func (l login) BasicAuth() (user, password string) { return l() }

func (l login) RawCredentials() string {
	user, password := l()
	return user + ":" + password
}
