// Package peek reads the start of an error response without using it up.
package peek

import (
	"bytes"
	"io"
	"net/http"
)

// Limit is the most that Body reads.
const Limit = 16 << 10

// Body returns up to Limit bytes of resp's body, and leaves the body to be
// read from its start. A body that fits is closed at once, so that its
// connection is free while the response is held.
func Body(resp *http.Response) []byte {
	if resp.Body == nil {
		return nil
	}
	head, err := io.ReadAll(io.LimitReader(resp.Body, Limit))
	if err == nil && len(head) < Limit {
		_ = resp.Body.Close() // it has been read to its end
		resp.Body = io.NopCloser(bytes.NewReader(head))
		return head
	}
	rest := io.Reader(resp.Body)
	if err != nil {
		rest = brokenReader{err}
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), rest), resp.Body}
	return head
}

// A brokenReader hands on the error that peeking ran into.
type brokenReader struct{ err error }

func (r brokenReader) Read([]byte) (int, error) { return 0, r.err }
