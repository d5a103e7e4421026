package aws

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// A urlLifetime is for how long a presigned URL is meant to work.
type urlLifetime time.Duration

// presigning passes a URL's lifetime to the provider. A presigned request is
// not sent, so it has no retry loop and cannot be refused.
var presigning = middleware.FinalizeMiddlewareFunc("credfresh.Presign",
	func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		middleware.FinalizeOutput, middleware.Metadata, error,
	) {
		if req, ok := in.Request.(*smithyhttp.Request); ok {
			if seconds, err := strconv.ParseInt(req.URL.Query().Get("X-Amz-Expires"), 10, 32); err == nil {
				ctx = middleware.WithStackValue(ctx, operationKey{}, urlLifetime(time.Duration(seconds)*time.Second))
			}
		}
		return next.HandleFinalize(ctx, in)
	})

// keysForURL returns keys that live as long as a URL, which dies with them. It
// renews early if that would help, and otherwise warns, once for each set of keys.
func (p *provider) keysForURL(ctx context.Context, t token, url urlLifetime) token {
	want, lifetime := time.Duration(url), t.Expiry.Sub(t.IssuedAt)
	if t.ExpiryAssumed || time.Until(t.Expiry) >= want {
		return t
	}
	// Keys in the first tenth of their life are as good as any that could be had.
	if want <= lifetime && time.Since(t.IssuedAt) > lifetime/10 {
		if next, err := p.renewer.Renew(ctx, t); err == nil {
			t = next
		}
	}
	if end := t.Expiry.Unix(); time.Until(t.Expiry) < want && p.warnedAt.Swap(end) != end {
		middleware.GetLogger(ctx).Logf(logging.Warn, "a URL presigned for %v will stop working at %s, when its keys expire",
			want, t.Expiry.UTC().Format(time.RFC3339))
	}
	return t
}
