// Package secondhand lets a Source tell its Renewer that the token it is about
// to return was not made in answer to the latest refusal, as when it comes from
// a store. Such a token may have been revoked along with the one that it
// replaces, so its refusal does not show that the login is over.
package secondhand

import (
	"context"
	"sync/atomic"
)

type key struct{}

// Watch returns a context under which [Mark] sets flag.
func Watch(ctx context.Context, flag *atomic.Bool) context.Context {
	return context.WithValue(ctx, key{}, flag)
}

// Mark says that the fetch running under ctx gives such a token.
func Mark(ctx context.Context) {
	if flag, ok := ctx.Value(key{}).(*atomic.Bool); ok {
		flag.Store(true)
	}
}
