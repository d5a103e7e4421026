package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/credfresh/credfresh/tokensource"
)

// The IDs of two of the SDK's middlewares.
const (
	retryLoop   = "Retry"
	resolveAuth = "ResolveAuthScheme" // the first step in getting keys
)

// hook adds two middlewares to an operation:
//
//	replay ─▶ retry loop ─▶ stopRetries ─▶ get keys, sign, send
//
// Service modules from before 2025-01-17 get their keys ahead of the retry
// loop, so there the replay goes ahead of that too.
//
// hook holds no Renewer. The provider names one when it is asked for keys, so
// requests that are unsigned, or signed with other keys, pass untouched.
func hook(stack *middleware.Stack) error {
	ids := stack.Finalize.List()
	first := slices.Index(ids, retryLoop)
	if first < 0 {
		return stack.Finalize.Add(presigning, middleware.Before)
	}
	op := &operation{name: stack.ID()}
	if auth := slices.Index(ids[:first], resolveAuth); auth >= 0 {
		first, op.keysFirst = auth, true
	}
	return errors.Join(
		stack.Finalize.Insert((*replay)(op), ids[first], middleware.Before),
		stack.Finalize.Insert((*stopRetries)(op), retryLoop, middleware.After),
	)
}

// An operation is one call of an SDK client, and what its two middlewares share.
type operation struct {
	name      string
	keysFirst bool       // it gets its keys ahead of the retry loop
	outer     *operation // the one that it makes an S3 Express session for, if any

	// The provider sets these, perhaps from the goroutine of an SDK cache.
	signer atomic.Pointer[signer]
	noKeys atomic.Pointer[noKeysError]

	sent    bool  // the retry loop has been reached
	stopped error // the error that the retry loop was not shown
	again   bool  // there are other keys to replay with
}

type (
	// operationKey is for a stack value, which the SDK hides from a nested operation.
	operationKey struct{}
	outerKey     struct{}
)

// A signer is the Call that an operation's keys belong to. It is replaced, never changed.
type signer struct {
	renewer *renewer
	call    tokensource.Call[Keys]
}

// signWith records the Call of an attempt. A replay keeps the Call that asked
// for it, and with that its count of replays, unless newer keys have come since.
func (op *operation) signWith(s *signer) {
	if held := op.signer.Load(); held == nil || held.renewer != s.renewer || held.call.Token().Value != s.call.Token().Value {
		op.signer.Store(s)
	}
}

// report tells the Renewer of a failed attempt that was about its keys. It
// sets stopped unless the error, which it returns, is left to the retryer.
func (op *operation) report(ctx context.Context, in middleware.FinalizeInput, err error) error {
	noKeys, s := op.noKeys.Swap(nil), op.signer.Load()
	req, _ := in.Request.(*smithyhttp.Request)
	switch {
	case errors.As(err, new(*noKeysError)), errors.Is(err, tokensource.ErrExpiredToken):
		op.stopped = err
	case noKeys != nil: // S3 Express has kept only its text
		op.stopped = noKeys
	case s != nil && req != nil:
		return op.reportRefusal(ctx, *s, req, err)
	case op.outer != nil && req != nil && op.outer.refusedIn(req, err):
		op.stopped = err // for the outer operation to report
	}
	return err
}

func (op *operation) reportRefusal(ctx context.Context, s signer, req *smithyhttp.Request, err error) error {
	t := s.call.Token()
	kind := classifyRefusal(err, req, t)
	if kind == notRefused {
		return err
	}
	again, outcome := s.call.Report(ctx, kind.mark(err))
	op.signer.Store(&s)
	switch {
	case again:
		op.again, op.stopped = true, maskKeys(err, t.Value)
	case ctx.Err() != nil && !errors.Is(outcome, err):
		op.stopped = fmt.Errorf("the server refused the keys (%w): %w", maskKeys(err, t.Value), outcome)
	case kind == expired, tokensource.IsFatal(outcome):
		op.stopped = outcome
	case t.ExpiryAssumed && t.Hint != "" && t.Value.temporary():
		return fmt.Errorf("%w (if the keys have expired, %s)", outcome, t.Hint)
	}
	return outcome
}

// refusedIn reports whether a request of another operation was signed with
// op's keys, and refused because they have expired.
func (op *operation) refusedIn(req *smithyhttp.Request, err error) bool {
	s := op.signer.Load()
	return s != nil && signedWith(req, s.call.Token().Value) && classifyRefusal(err, req, s.call.Token()) == expired
}

// A replay runs the retry loop again for as long as the Call says so.
type replay operation

func (*replay) ID() string { return "credfresh.Replay" }

func (r *replay) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	middleware.FinalizeOutput, middleware.Metadata, error,
) {
	op := (*operation)(r)
	if op.name == createSession {
		op.outer, _ = ctx.Value(outerKey{}).(*operation)
	}
	ctx = middleware.WithStackValue(context.WithValue(ctx, outerKey{}, op), operationKey{}, op)
	req, isHTTP := in.Request.(*smithyhttp.Request)
	for {
		if op.keysFirst && isHTTP {
			in.Request = req.Clone() // the endpoint is added to it before the retry loop takes copies
		}
		op.sent, op.stopped, op.again = false, nil, false
		out, metadata, err := next.HandleFinalize(ctx, in)
		if err != nil && !op.sent {
			err = op.report(ctx, in, err)
		}
		switch {
		case op.stopped == nil:
			if s := op.signer.Load(); s != nil && authenticated(err) {
				call := s.call
				_, _ = call.Report(ctx, nil) // which cannot fail
			}
			return out, metadata, err
		case !op.again:
			return out, metadata, op.stopped
		case isHTTP && req.RewindStream() != nil:
			return out, metadata, fmt.Errorf("the keys have been replaced, but the request's body cannot be sent again: %w", op.stopped)
		}
	}
}

// stopRetries takes an operation out of the retry loop when the keys are the
// trouble. It shows the loop no error at all, because a custom retryer may retry any.
type stopRetries operation

func (*stopRetries) ID() string { return "credfresh.StopRetries" }

func (s *stopRetries) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	middleware.FinalizeOutput, middleware.Metadata, error,
) {
	op := (*operation)(s)
	op.sent = true
	out, metadata, err := next.HandleFinalize(ctx, in)
	if err != nil {
		err = op.report(ctx, in, err)
	}
	if op.stopped != nil {
		err = nil
	}
	return out, metadata, err
}
