package tokensource

import "context"

// Serves reports whether r would hand out token's Value at this moment, with no
// wait. It is for a pool of connections that end with the lease that opened them:
// one whose token is no longer served should be closed. It counts as use.
func (r *Renewer[T]) Serves(token Token[T]) bool {
	current, err := r.Token(noWait)
	return err == nil && current.sameValue(token)
}

var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// ForRefusal is for a [Source] that would otherwise extend its token in place. It
// reports whether the fetch under ctx began because a server refused that token.
func ForRefusal(ctx context.Context) bool {
	info := fetchFrom(ctx)
	return info != nil && info.forRefusal
}
