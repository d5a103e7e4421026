package authorizer

import (
	"bytes"
	"io"
	"net/http"
	"time"
)

const (
	peekLimit = 16 << 10
	peekWait  = time.Second
)

// peek returns as much of resp's body as comes within peekWait, up to peekLimit,
// and leaves the body to be read from its start.
func peek(resp *http.Response) []byte {
	body := &peekedBody{ReadCloser: resp.Body, idle: make(chan struct{})}
	resp.Body = body
	r, w := io.Pipe()
	go func() {
		defer close(body.idle)
		// The body repeats any error to its next reader.
		_, _ = io.Copy(w, io.TeeReader(io.LimitReader(body.ReadCloser, peekLimit), &body.head))
		_ = w.Close()
	}()
	limit := time.AfterFunc(peekWait, func() { _ = r.Close() })
	defer limit.Stop()
	head, _ := io.ReadAll(r) // a part of it will do
	return head
}

// A peekedBody is a body behind what peek has read of it.
type peekedBody struct {
	io.ReadCloser
	idle chan struct{} // closed once peek's last read has ended
	head bytes.Buffer
}

func (b *peekedBody) Read(p []byte) (int, error) {
	<-b.idle
	if b.head.Len() > 0 {
		return b.head.Read(p)
	}
	return b.ReadCloser.Read(p)
}
