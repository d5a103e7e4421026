// Package share lets many processes use one token, so that together they make
// one fetch per renewal.
//
// Wrap a Source with [Source] and give the result to [tokensource.New]. The
// token is kept in a [Store]: [Dir] for the processes of one machine, or
// package redisstore for many machines. Only a fetch touches the store. A call
// that the Renewer answers from memory never does.
package share

import "context"

// A Store holds values that processes share. It is safe for concurrent use.
//
// The stores that [NewStore] makes, as [Dir] does, take any key of 1 to 1,024
// bytes and values of up to 1 MiB. A larger value that something else has put
// there can only be deleted.
//
// Ours also have this method, which is optional. It returns the value whole,
// or empty if there is none, and with it [Source] gets a usable token even
// while another process's fetch holds the lock:
//
//	ReadUnlocked(ctx context.Context, key string) ([]byte, error)
type Store interface {
	// Update runs change under a lock on key that is held across processes,
	// and saves what it returns, even if ctx has ended by then. Until it has
	// the lock, it gives up when ctx ends.
	//
	// old is empty if the key has no value. It may be damaged, so change must
	// check it. Returning old writes nothing, and returning an empty value
	// deletes the key. An error from change saves nothing, and Update returns
	// it. change is called at most once, on the caller's goroutine.
	//
	// Updates of different keys may nest, under the context given to change.
	//
	// A store's own error is marked with [tokensource.Permanent] if callers
	// should stop, as for a wrong encryption key. Any other means that the
	// store is unavailable, and [Source] goes on without it.
	Update(ctx context.Context, key string, change func(ctx context.Context, old []byte) ([]byte, error)) error
}
