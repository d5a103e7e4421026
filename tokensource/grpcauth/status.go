package grpcauth

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/credfresh/credfresh/tokensource"
)

// saysExpired has the words that [tokensource.Transport] looks for in a 401.
var saysExpired = regexp.MustCompile(`(?i)expired|lifetime validation failed|IDX10223`)

// markUnauthenticated is the default for [WithRefusal].
func markUnauthenticated(err error) error {
	s := status.Convert(err)
	if s.Code() != codes.Unauthenticated {
		return err
	}
	expired := saysExpired.MatchString(s.Message())
	for _, detail := range s.Proto().GetDetails() { // Google says it only here, as ACCESS_TOKEN_EXPIRED
		expired = expired || saysExpired.Match(detail.GetValue())
	}
	if expired {
		return tokensource.Refused(err)
	}
	return tokensource.MaybeRefused(err)
}

// noToken gives a status to the error of a wait for a token.
func noToken(ctx context.Context, err error) error {
	code, _ := codeOf(ctx, err)
	return &statusError{code, err}
}

// withStatus gives a status to the outcome of a Call, if that is the Renewer's error.
func withStatus(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if code, ours := codeOf(ctx, err); ours {
		return &statusError{code, err}
	}
	return err
}

func codeOf(ctx context.Context, err error) (code codes.Code, ours bool) {
	switch {
	case tokensource.IsOutage(err):
		return codes.Unavailable, true
	case tokensource.IsFatal(err):
		return codes.Unauthenticated, true
	case errors.Is(err, ctx.Err()):
		return status.FromContextError(ctx.Err()).Code(), true
	}
	return codes.Unavailable, false
}

type statusError struct {
	code codes.Code
	err  error
}

func (e *statusError) Error() string              { return e.err.Error() }
func (e *statusError) Unwrap() error              { return e.err }
func (e *statusError) GRPCStatus() *status.Status { return status.New(e.code, e.err.Error()) }

// withoutToken masks the token in a refusal that echoes it.
func withoutToken(refusal error, token string) error {
	if !strings.Contains(refusal.Error(), token) {
		return refusal
	}
	s := status.Convert(refusal)
	return status.Error(s.Code(), strings.ReplaceAll(s.Message(), token, "[redacted]"))
}
