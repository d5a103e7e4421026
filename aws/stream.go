package aws

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/credfresh/credfresh/internal/roundtrip"
)

// A stream lends a body that cannot be rewound to one attempt after another,
// until one of them reads it. The base transport reads and closes a body on a
// goroutine of its own, perhaps after the response has come.
type stream struct {
	source io.ReadCloser

	mu       sync.Mutex
	borrower *attemptBody // nil once it has closed its body
	spent    bool         // no other attempt can have it
}

// An attemptBody reads the stream for as long as its attempt is the borrower.
type attemptBody struct{ *stream }

func (s *stream) open() (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spent {
		return nil, errors.New("the request's body has been read, and cannot be sent again")
	}
	s.borrower = &attemptBody{s}
	return s.borrower, nil
}

// release closes the source, or leaves that to an attempt that is still sending it.
func (s *stream) release() {
	s.mu.Lock()
	unread := !s.spent && s.borrower == nil
	s.spent = true
	s.mu.Unlock()
	if unread {
		roundtrip.Close(s.source)
	}
}

func (b *attemptBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	holds := b.borrower == b
	b.spent = b.spent || holds
	b.mu.Unlock()
	if !holds {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.source.Read(p)
}

func (b *attemptBody) Close() error {
	b.mu.Lock()
	last := b.borrower == b && b.spent
	if b.borrower == b {
		b.borrower = nil
	}
	b.mu.Unlock()
	if last {
		return b.source.Close()
	}
	return nil
}
