package aws

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"
)

// A provider is a Renewer in the SDK's form.
type provider struct {
	renewer  *renewer
	refused  atomic.Pointer[string] // the access key ID that the SDK last reported as expired
	warnedAt atomic.Int64           // the expiry, in Unix seconds, of the last keys found too short for a presigned URL
}

// Retrieve returns usable keys, and tells the running operation which Call they belong to.
func (p *provider) Retrieve(ctx context.Context) (awssdk.Credentials, error) {
	caller := middleware.GetStackValue(ctx, operationKey{})
	call, err := p.renewer.Begin(ctx)
	if err != nil {
		noKeys := &noKeysError{err}
		if op, ok := caller.(*operation); ok {
			op.noKeys.Store(noKeys)
		}
		return awssdk.Credentials{}, noKeys
	}
	t := call.Token()
	switch caller := caller.(type) {
	case *operation:
		caller.signWith(&signer{p.renewer, call})
	case urlLifetime:
		t = p.keysForURL(ctx, t, caller)
	default:
		if id := p.refused.Load(); id != nil && *id == t.Value.AccessKeyID {
			defer p.refused.CompareAndSwap(id, nil)
			if t, err = p.renewer.Replace(ctx, t); err != nil {
				return awssdk.Credentials{}, &noKeysError{err}
			}
		}
	}
	creds := sdkCredentials(t)
	if limit := time.Now().Add(cacheLimit); askedByCache(ctx) && (!creds.CanExpire || creds.Expires.After(limit)) {
		creds.CanExpire, creds.Expires = true, limit
	}
	return creds, nil
}

// cacheLimit is for how long a CredentialsCache may keep keys. The SDK's
// LoadDefaultConfig puts one around any provider, and it would go on serving keys
// that have been replaced.
const cacheLimit = time.Second

// askedByCache knows a CredentialsCache by the context that it makes, which is
// the only sign that it gives. Any other caller is told the true expiry.
func askedByCache(ctx context.Context) bool {
	return reflect.TypeOf(ctx).String() == "*aws.suppressedContext"
}

// InvalidateCredentials is how the SDK reports expired keys. It matters to a
// client that was given the provider without the hook, whose retryer asks again.
func (p *provider) InvalidateCredentials(refused awssdk.Credentials) {
	p.refused.Store(awssdk.String(refused.AccessKeyID))
}

// A noKeysError is a Renewer's error on its way through the SDK.
type noKeysError struct{ err error }

func (e *noKeysError) Error() string { return e.err.Error() }
func (e *noKeysError) Unwrap() error { return e.err }
