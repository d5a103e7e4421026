package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// verifyTimeout bounds what a check costs where STS is out of reach.
const verifyTimeout = 3 * time.Second

// verifiedKeys is a Source that asks AWS about session keys of unknown expiry.
// Nothing else would tell that they are dead, since the refusals go to another
// program, which may retry them for minutes in silence.
type verifiedKeys struct {
	source tokensource.Source[aws.Keys]
	config func(context.Context) (awssdk.Config, error)
	held   atomic.Pointer[heldKeys] // the last that were returned
}

type heldKeys struct {
	token   tokensource.Token[aws.Keys]
	refusal error // AWS's word that they have since expired
}

func (v *verifiedKeys) String() string { return fmt.Sprint(v.source) }

func (v *verifiedKeys) Token(ctx context.Context) (tokensource.Token[aws.Keys], error) {
	token, err := v.source.Token(ctx)
	if err == nil {
		refusal := v.verify(ctx, token)
		if refusal == nil {
			v.held.Store(&heldKeys{token: token})
			return token, nil
		}
		err = &tokensource.ExpiredTokenError{Err: refusal, Hint: token.Hint}
	}
	// The Renewer goes on with the keys that it holds, so they need checking too.
	if held := v.held.Load(); held != nil {
		v.held.Store(&heldKeys{held.token, v.verify(ctx, held.token)})
	}
	return tokensource.Token[aws.Keys]{}, err
}

// refusal returns AWS's word that keys have expired, if it has been given.
func (v *verifiedKeys) refusal(keys aws.Keys) error {
	if held := v.held.Load(); held != nil && held.token.Value == keys {
		return held.refusal
	}
	return nil
}

// verify returns an error only if AWS says that the keys have expired. They may
// be meant for another service, which is why "unknown" does not count.
func (v *verifiedKeys) verify(ctx context.Context, token tokensource.Token[aws.Keys]) error {
	if token.Value.SessionToken == "" || !token.Expiry.IsZero() && !token.ExpiryAssumed {
		return nil
	}
	if refusal := v.refusal(token.Value); refusal != nil {
		return refusal
	}
	_, err := v.callSTS(ctx, token.Value)
	var said smithy.APIError
	if errors.As(err, &said) && errors.Is(err, tokensource.ErrExpiredToken) {
		return fmt.Errorf("AWS answers %s to these keys", said.ErrorCode())
	}
	if err != nil {
		tokensource.Logger(ctx).DebugContext(ctx, "could not check the keys", "credential", v.String(), "error",
			redact.Text(err.Error(), token.Value.SecretAccessKey, token.Value.SessionToken))
	}
	return nil
}

func (v *verifiedKeys) callSTS(ctx context.Context, keys aws.Keys) (aws.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	cfg, err := v.config(ctx)
	if err != nil {
		return aws.Identity{}, err
	}
	cfg.RetryMaxAttempts = 1

	// Configure is what knows an expiry from other refusals.
	only := tokensource.New(fixedKeys(tokensource.Token[aws.Keys]{Value: keys}), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	defer only.Close()
	aws.Configure(&cfg, only)
	return aws.CallerIdentity(ctx, cfg)
}

func fixedKeys(token tokensource.Token[aws.Keys]) tokensource.Func[aws.Keys] {
	return func(context.Context) (tokensource.Token[aws.Keys], error) { return token, nil }
}
