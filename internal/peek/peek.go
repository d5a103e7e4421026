// Package peek reads the start of a response, or the form of a request, without
// using it up.
package peek

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	// Limit is the most of a body that Body and Lend show.
	Limit = 16 << 10

	// bufferLimit is the most that Buffer holds in memory.
	bufferLimit = 1 << 20

	// errorBodyTimeout is how long the body of a 4xx or 5xx is waited for in all.
	errorBodyTimeout = time.Second
)

var errSlow = errors.New("the response's body is slow to come")

// Body returns up to Limit bytes of resp's body, and leaves the body to be
// read from its start. A body that fits is closed at once, so that its
// connection is free while the response is held.
func Body(resp *http.Response) (head []byte) {
	_ = Lend(resp, func(lent *http.Response) error {
		head, _ = io.ReadAll(lent.Body) // the caller meets any error again when it reads
		return nil
	})
	return head
}

// Lend calls inspect with a copy of resp whose body ends after Limit bytes, and
// puts back what was read of it.
func Lend(resp *http.Response, inspect func(*http.Response) error) error {
	lent := *resp
	lent.Body = io.NopCloser(&preview{resp: resp})
	return inspect(&lent)
}

// Buffer reads resp's body into memory and closes it, which frees its
// connection. A body that is slow or over 1 MiB stays open, and whole.
func Buffer(resp *http.Response) {
	for b := bodyOf(resp); len(b.unread) <= bufferLimit && b.readAhead(Limit) == nil; {
		continue
	}
}

// A preview reads a response's body from its start and leaves it unread.
type preview struct {
	resp   *http.Response
	offset int
}

func (v *preview) Read(p []byte) (int, error) {
	if v.offset == Limit {
		return 0, io.EOF
	}
	b := bodyOf(v.resp)
	p = p[:min(len(p), Limit-v.offset)]
	if v.offset == len(b.unread) {
		if err := b.readAhead(len(p)); v.offset == len(b.unread) {
			return 0, err
		}
	}
	n := copy(p, b.unread[v.offset:])
	v.offset += n
	return n, nil
}

// A body is a response's own body behind what has been read ahead of the caller.
type body struct {
	source   io.ReadCloser
	unread   []byte
	err      error      // what ended source, if anything has
	deadline time.Time  // for reading ahead; zero for none
	pending  chan chunk // a read that outlasted the deadline
}

type chunk struct {
	data []byte
	err  error
}

// bodyOf makes sure that resp's body can be read ahead.
func bodyOf(resp *http.Response) *body {
	b, ok := resp.Body.(*body)
	if ok {
		return b
	}
	if b = (&body{source: resp.Body}); resp.Body == nil {
		b.source = http.NoBody
	}
	if resp.StatusCode >= http.StatusBadRequest {
		b.deadline = time.Now().Add(errorBodyTimeout)
	}
	resp.Body = b
	return b
}

// readAhead adds up to n bytes to unread, or says why it can add no more.
func (b *body) readAhead(n int) error {
	switch {
	case b.err != nil:
		return b.err
	case b.pending != nil:
		return errSlow
	}
	read := func() chunk {
		data := make([]byte, n)
		n, err := b.source.Read(data)
		return chunk{data[:n], err}
	}
	if b.deadline.IsZero() {
		return b.keep(read())
	}

	result := make(chan chunk, 1)
	go func() { result <- read() }()
	select {
	case c := <-result:
		return b.keep(c)
	case <-time.After(time.Until(b.deadline)):
		b.pending = result
		return errSlow
	}
}

func (b *body) keep(c chunk) error {
	b.unread, b.err = append(b.unread, c.data...), c.err
	if errors.Is(c.err, io.EOF) {
		_ = b.source.Close() // it has been read to its end
	}
	return c.err
}

func (b *body) Read(p []byte) (int, error) {
	if len(b.unread) == 0 && b.pending != nil {
		_ = b.keep(<-b.pending) // returned below, after the data
		b.pending = nil
	}
	switch {
	case len(b.unread) > 0:
		n := copy(p, b.unread)
		b.unread = b.unread[n:]
		return n, nil
	case b.err != nil:
		return 0, b.err
	default:
		return b.source.Read(p)
	}
}

func (b *body) Close() error { return b.source.Close() }
