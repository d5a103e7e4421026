package grpcauth

import (
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	defaultReplayLimit = 256 << 10 // as for gRPC's own retries
	messagePrefixSize  = 5         // on the wire; it makes empty messages count
)

func replayLimit(opts []grpc.CallOption) int {
	limit := defaultReplayLimit
	for _, opt := range opts {
		if size, ok := opt.(grpc.MaxRetryRPCBufferSizeCallOption); ok {
			limit = size.MaxRetryRPCBufferSize
		}
	}
	return limit
}

// A stream is a ClientStream that reopens itself after a refusal. gRPC opens a
// refused stream without error, so the refusal is found later, by whichever of
// the sender and the receiver meets it first.
type stream struct {
	ctx    context.Context
	open   func(token string) (grpc.ClientStream, error)
	mark   func(error) error
	conn   *grpc.ClientConn
	finish *finisher

	// mu covers the rest. It is held while a token is replaced, and never over a
	// send or a receive.
	mu         sync.Mutex
	call       tokensource.Call[string]
	current    *attempt
	delivered  bool            // the caller has had a message
	replayable bool            // sent and sendClosed are the whole story, and the caller has seen no reply
	sent       []proto.Message // copies, since callers reuse their buffers
	sendClosed bool
	room       int // how many more bytes sent may take
}

// An attempt is the stream that one token opened.
type attempt struct {
	grpc.ClientStream
	resending sync.WaitGroup // new messages wait for the old ones

	receiving sync.Mutex // held over RecvMsg, and taken before stream.mu; it covers the rest
	reopened  bool       // another attempt has taken over
	err       error      // or else, how the stream ended
}

func (s *stream) SendMsg(m any) error {
	return s.send(func(a *attempt) error { return a.SendMsg(m) }, func() { s.keep(m) })
}

func (s *stream) CloseSend() error {
	return s.send((*attempt).CloseSend, func() { s.sendClosed = true })
}

// send does op, and records it for a replay. If the stream is reopened before
// the record is made, op is done again.
func (s *stream) send(op func(*attempt) error, record func()) error {
	for {
		a := s.attempt()
		a.resending.Wait()
		switch err := op(a); {
		case err == nil && s.ifCurrent(a, record):
			return nil
		case err == nil, err == io.EOF && s.reopenedAfter(a): //nolint:errorlint // gRPC gives io.EOF itself
		default:
			s.ifCurrent(a, s.commit) // what was sent now has a gap
			if err != io.EOF {       //nolint:errorlint // as above
				s.finish.once(err)
			}
			return err
		}
	}
}

func (s *stream) RecvMsg(m any) error {
	for {
		a := s.attempt()
		a.receiving.Lock()
		s.receive(a, m)
		reopened, err := a.reopened, a.err
		a.receiving.Unlock()
		if !reopened {
			return err
		}
	}
}

func (s *stream) Header() (metadata.MD, error) {
	for {
		a := s.attempt()
		header, err := a.Header()
		if header != nil && s.ifCurrent(a, s.commit) || header == nil && !s.reopenedAfter(a) {
			return header, err
		}
	}
}

// Context rules out a replay, as it does gRPC's own retries, since the context
// ends with its attempt.
func (s *stream) Context() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commit()
	return s.current.Context()
}

func (s *stream) Trailer() metadata.MD { return s.attempt().Trailer() }

func (s *stream) attempt() *attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// ifCurrent calls f under s.mu, unless another attempt has taken over from a.
func (s *stream) ifCurrent(a *attempt, f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != a {
		return false
	}
	f()
	return true
}

// reopenedAfter is for a caller other than RecvMsg who finds that a has ended.
// If it returns false there will be no replay, so a sender that stops at the
// error cannot have a part of its messages taken for the whole.
func (s *stream) reopenedAfter(a *attempt) bool {
	a.receiving.Lock()
	defer a.receiving.Unlock()
	if header, _ := a.Header(); header == nil { // so there is no message to lose by reading the status
		s.receive(a, new(emptypb.Empty))
	}
	return !s.ifCurrent(a, s.commit)
}

// receive reads a's next message, or learns how it ended. It needs a.receiving.
func (s *stream) receive(a *attempt, m any) {
	if a.reopened || a.err != nil {
		return
	}
	err := a.RecvMsg(m)
	defer func() { // after s.mu is free, since a callback may ask for the trailer
		if a.err != nil && a.err != io.EOF { //nolint:errorlint // gRPC gives io.EOF itself
			s.finish.once(a.err)
		}
	}()

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil && err != io.EOF: //nolint:errorlint // gRPC gives io.EOF itself
		if err = s.reportFailure(err); err == nil {
			err = s.startAttempt()
		}
		a.reopened = err == nil
	case !s.delivered:
		s.delivered = true
		_, _ = s.call.Report(s.ctx, nil) // a success has no other outcome
	}
	if a.err = err; !a.reopened {
		s.commit()
	}
}

// The methods below need s.mu.

// reportFailure returns the stream's error, or nil if it is to be reopened.
func (s *stream) reportFailure(failure error) error {
	token := s.call.Token().Value
	again, err := report(s.ctx, s.conn, &s.call, s.mark(failure))
	if again && !s.replayable {
		return withoutToken(failure, token)
	}
	return err
}

// startAttempt opens a stream with the Call's token, and sends what was sent before.
func (s *stream) startAttempt() error {
	opened, err := s.open(s.call.Token().Value)
	if err != nil {
		if err := s.reportFailure(err); err != nil {
			return err
		}
		return s.startAttempt()
	}
	s.current = &attempt{ClientStream: opened}
	if sent, sendClosed := s.sent, s.sendClosed; len(sent) > 0 || sendClosed {
		// In the background, since the server may read no more until its replies are read.
		s.current.resending.Go(func() { resend(opened, sent, sendClosed) })
	}
	return nil
}

// resend drops errors, since each ends the stream and so reaches RecvMsg.
func resend(to grpc.ClientStream, sent []proto.Message, sendClosed bool) {
	for _, m := range sent {
		if to.SendMsg(m) != nil {
			return
		}
	}
	if sendClosed {
		_ = to.CloseSend()
	}
}

// keep copies m for a replay, or rules a replay out.
func (s *stream) keep(m any) {
	if message, ok := m.(proto.Message); ok && s.replayable {
		if s.room -= messagePrefixSize + proto.Size(message); s.room >= 0 {
			s.sent = append(s.sent, proto.Clone(message))
			return
		}
	}
	s.commit()
}

// commit makes the current attempt the last.
func (s *stream) commit() { s.replayable, s.sent = false, nil }
