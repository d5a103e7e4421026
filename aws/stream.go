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
	borrower *loan // nil once it has closed its body
	spent    bool  // no other attempt can have it
}

// A loan is one attempt's body.
type loan struct{ *stream }

func (s *stream) open() (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spent {
		return nil, errors.New("the request's body has been read, and cannot be sent again")
	}
	s.borrower = &loan{s}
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

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	holds := l.borrower == l
	l.spent = l.spent || holds
	l.mu.Unlock()
	if !holds {
		return 0, http.ErrBodyReadAfterClose
	}
	return l.source.Read(p)
}

func (l *loan) Close() error {
	l.mu.Lock()
	last := l.borrower == l && l.spent
	if l.borrower == l {
		l.borrower = nil
	}
	l.mu.Unlock()
	if last {
		return l.source.Close()
	}
	return nil
}
