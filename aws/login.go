package aws

import (
	"context"
	"sync/atomic"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
)

// An invalidator can be told which keys are stale, as the cache of newer SDKs can.
type invalidator interface{ InvalidateCredentials(awssdk.Credentials) }

// renewConsoleLogin goes past the keys that "aws login" keeps on disk, which
// the SDK renews early only if they are reported stale. If it cannot, it
// returns them again and gives the reason to the logger alone.
func renewConsoleLogin(ctx context.Context, cache *awssdk.CredentialsCache, stale token) (token, error) {
	newer, ok := awssdk.CredentialsProvider(cache).(invalidator)
	if !ok {
		return stale, nil // an older SDK renews them only once they have expired
	}
	var reason atomic.Pointer[error]
	ctx = middleware.SetLogger(ctx, logging.LoggerFunc(func(_ logging.Classification, _ string, args ...any) {
		for _, arg := range args {
			if err, ok := arg.(error); ok {
				reason.Store(&err)
			}
		}
	}))
	newer.InvalidateCredentials(sdkCredentials(stale))
	t, err := retrieve(ctx, cache, stale.Hint)
	switch why := reason.Load(); {
	case err != nil || t.Value != stale.Value:
		return t, err
	case why != nil:
		return token{}, classify(*why, stale.Hint)
	}
	return stale, nil
}
