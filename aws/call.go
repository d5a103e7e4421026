package aws

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/aws/smithy-go/middleware"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// retryLoop is the ID of the SDK's retry middleware.
const retryLoop = "Retry"

// hook adds a call's two halves to an operation, one on each side of the
// SDK's retry loop:
//
//	call ─▶ retry loop ─▶ brake ─▶ get keys, sign, send
//
// It holds no Renewer. The provider names one when it is asked for keys, so
// requests that are unsigned, or signed with other keys, pass untouched.
func hook(stack *middleware.Stack) error {
	if _, ok := stack.Finalize.Get(retryLoop); !ok {
		return stack.Finalize.Add(presigning, middleware.Before)
	}
	c := new(call)
	return errors.Join(
		stack.Finalize.Insert(c, retryLoop, middleware.Before),
		stack.Finalize.Insert((*brake)(c), retryLoop, middleware.After),
	)
}

// A call is one operation. It replays the retry loop after a refusal.
type call struct {
	// signer is atomic because an SDK cache asks for keys on a goroutine of its own.
	signer atomic.Pointer[signer]

	// The brake leaves these.
	verdict verdict
	halted  error // the error that the retry loop was not shown

	// These are from the last run of the retry loop.
	out      middleware.FinalizeOutput
	metadata middleware.Metadata
}

type callKey struct{}

// A signer is the keys of the latest attempt and where they came from.
type signer struct {
	renewer *renewer
	token   token
}

func (*call) ID() string { return "credfresh.Replay" }

func (c *call) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	middleware.FinalizeOutput, middleware.Metadata, error,
) {
	ctx = middleware.WithStackValue(ctx, callKey{}, c)
	err := c.send(ctx, in, next)
	if c.verdict == notExpiry {
		return c.out, c.metadata, err
	}

	refused, refusal := c.signer.Load(), err
	replay := func() error {
		if body, ok := in.Request.(interface{ RewindStream() error }); ok && body.RewindStream() != nil {
			return fmt.Errorf("the keys have been replaced, but the request's body cannot be sent again: %w", refusal)
		}
		return c.send(ctx, in, next)
	}
	if c.verdict == expired {
		err = c.replace(ctx, refused, refusal, replay)
	} else {
		err = refused.lookAgain(ctx, refusal, replay)
	}
	return c.out, c.metadata, err
}

// send runs the retry loop, which works on copies of the request.
func (c *call) send(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (err error) {
	c.verdict, c.halted = notExpiry, nil
	c.out, c.metadata, err = next.HandleFinalize(ctx, in)
	if c.halted != nil {
		return c.halted
	}
	if s := c.signer.Load(); s != nil && authenticated(err) {
		s.worked()
	}
	return err
}

// replace hands a refusal to [tokensource.Renewer.Do], which did not see the
// first attempt. If other keys are held by now, Do starts with the replay.
func (c *call) replace(ctx context.Context, refused *signer, refusal error, replay func() error) error {
	told := false
	err := refused.renewer.Do(ctx, func(_ context.Context, t token) error {
		first := !told
		told = true
		if first && t.Value == refused.token.Value {
			return tokensource.Refused(refusal)
		}
		c.verdict = notExpiry
		err := replay()
		if c.verdict == expired {
			return tokensource.Refused(err)
		}
		return err
	})
	if !told {
		return fmt.Errorf("the server refused the keys (%w): %w", refusal, err)
	}
	return err
}

// lookAgain answers a refusal that may not be about expiry. It earns one
// fetch and no waiting, and stands unless that brings other keys.
func (s *signer) lookAgain(ctx context.Context, refusal error, replay func() error) error {
	next, err := s.renewer.Replace(ctx, s.token)
	switch {
	case err == nil && next.Value != s.token.Value:
		return replay()
	case ctx.Err() != nil:
		return errors.Join(ctx.Err(), refusal)
	case s.token.ExpiryAssumed && s.token.Hint != "":
		return fmt.Errorf("%w (if the keys have expired, %s)", refusal, s.token.Hint)
	}
	return refusal
}

// ended is a context under which a Renewer neither fetches for a caller nor waits.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// worked tells the Renewer that a request went through, which earns its grace.
func (s *signer) worked() {
	_ = s.renewer.Do(ended, func(context.Context, token) error { return nil }) // fails only if the keys have run out since
}

// A brake takes a call out of the retry loop when the keys are the trouble.
// It shows the loop no error at all, because a custom retryer may retry any.
type brake call

func (*brake) ID() string { return "credfresh.Brake" }

func (b *brake) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	middleware.FinalizeOutput, middleware.Metadata, error,
) {
	out, metadata, err := next.HandleFinalize(ctx, in)
	if err == nil {
		return out, metadata, nil
	}
	if errors.As(err, new(*noKeysError)) || errors.Is(err, tokensource.ErrExpiredToken) {
		b.halted = err
		return out, metadata, nil
	}
	if s := b.signer.Load(); s != nil {
		if b.verdict = judge(err, in, s.token); b.verdict != notExpiry {
			b.halted = redact.Error(err, s.token.Value.SecretAccessKey, s.token.Value.SessionToken)
			return out, metadata, nil
		}
	}
	return out, metadata, err
}
