// Package awssdk_test tries package aws on the SDK's clients that the root module
// does not require: one for each protocol, and S3 for bodies and presigned URLs.
package awssdk_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

type operation struct {
	action string
	code   string // the service's own word for expired keys
	call   func(context.Context, awssdk.Config) error
}

func errorOf[T any](_ T, err error) error { return err }

var (
	operations = []operation{
		{"GetCallerIdentity", "ExpiredToken", func(ctx context.Context, cfg awssdk.Config) error {
			return errorOf(sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil))
		}},
		{"ListBuckets", "ExpiredToken", func(ctx context.Context, cfg awssdk.Config) error {
			return errorOf(s3.NewFromConfig(cfg).ListBuckets(ctx, nil))
		}},
		{"DescribeInstances", "RequestExpired", func(ctx context.Context, cfg awssdk.Config) error {
			return errorOf(ec2.NewFromConfig(cfg).DescribeInstances(ctx, nil))
		}},
		{"ListTables", "ExpiredTokenException", func(ctx context.Context, cfg awssdk.Config) error {
			return errorOf(dynamodb.NewFromConfig(cfg).ListTables(ctx, nil))
		}},
	}
	head = operation{"HeadObject", "ExpiredToken", func(ctx context.Context, cfg awssdk.Config) error {
		return errorOf(s3.NewFromConfig(cfg).HeadObject(ctx, &s3.HeadObjectInput{Bucket: awssdk.String("bucket"), Key: awssdk.String("key")}))
	}}
)

// A rig is a configuration that allows no retries, on keys that last an hour.
type rig struct {
	*fakeaws.Cloud
	cfg     awssdk.Config
	fetches int
	stuck   bool // the source repeats its keys
	undated bool // the source states no expiry
}

func run(t *testing.T, name string, test func(*testing.T, *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{Cloud: fakeaws.New()}
			r.PutObject("bucket", "key", []byte("data"))
			var keys awssdk.Credentials
			source := aws.FromProvider(awssdk.CredentialsProviderFunc(func(context.Context) (awssdk.Credentials, error) {
				if r.fetches++; r.fetches == 1 || !r.stuck {
					keys = r.Issue(time.Hour)
					keys.CanExpire = !r.undated
				}
				return keys, nil
			}))
			r.cfg = r.Config()
			r.cfg.RetryMaxAttempts = 1
			aws.Configure(&r.cfg, tokensource.New(source, tokensource.WithLogger(slog.New(slog.DiscardHandler))))
			test(t, r)
		})
	})
}

func (r *rig) requireReplayed(t *testing.T, err error) {
	t.Helper()
	require.NoError(t, err)
	requests := r.Requests("")
	require.Len(t, requests, 2)
	assert.NotEqual(t, requests[0].AccessKeyID, requests[1].AccessKeyID)
}

func codeOf(err error) string {
	var said smithy.APIError
	if errors.As(err, &said) {
		return said.ErrorCode()
	}
	return fmt.Sprintf("no service error in: %v", err)
}

func TestEachCodeForExpiryOnEachProtocol(t *testing.T) {
	for _, op := range operations {
		for _, code := range []string{"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired", "RequestExpired"} {
			name, refusal := op.action+"/"+code, fakeaws.Fault{Status: 400, Code: code}
			run(t, name+"/is replayed with new keys", func(t *testing.T, r *rig) {
				r.Fail(op.action, refusal)
				r.requireReplayed(t, op.call(t.Context(), r.cfg))
			})
			run(t, name+"/is final with the same keys", func(t *testing.T, r *rig) {
				r.stuck, r.cfg.RetryMaxAttempts = true, 25
				r.Fail(op.action, refusal)
				err := op.call(t.Context(), r.cfg)
				require.ErrorIs(t, err, tokensource.ErrExpiredToken)
				assert.Equal(t, code, codeOf(err))
				assert.Len(t, r.Requests(""), 1)
			})
			run(t, name+"/is final the second time", func(t *testing.T, r *rig) {
				r.cfg.RetryMaxAttempts = 25
				r.Fail(op.action, refusal, refusal, refusal)
				require.ErrorIs(t, op.call(t.Context(), r.cfg), tokensource.ErrExpiredToken)
				assert.Len(t, r.Requests(""), 2)
			})
		}
	}
}

func TestKeysThatEndEarlyAreReplaced(t *testing.T) {
	for _, op := range append(operations, head) {
		run(t, op.action, func(t *testing.T, r *rig) {
			require.NoError(t, errorOf(r.cfg.Credentials.Retrieve(t.Context())))
			r.Expire()
			r.requireReplayed(t, op.call(t.Context(), r.cfg))
			assert.Equal(t, op.code, r.Requests("")[0].Code)
		})
	}
}

func TestOtherErrorsAreNotExpiry(t *testing.T) {
	skewed := http.Header{"Date": {"Sat, 01 Jan 2000 00:20:00 GMT"}} // virtual time starts at midnight
	for _, op := range operations {
		for _, fault := range []fakeaws.Fault{
			{Status: 400, Code: "RequestExpired", Header: skewed},
			{Status: 403, Code: "RequestTimeTooSkewed", Header: skewed},
			{Status: 403, Code: "SignatureDoesNotMatch", Message: "Signature expired", Header: skewed},
			{Status: 400, Code: "InvalidSignatureException", Message: "Signature expired"},
			{Status: 401, Code: "AuthFailure"},
			{Status: 403, Code: "AccessDenied", Message: "Your trial has expired"},
			{Status: 403, Code: "InvalidAccessKeyId"},
			{Status: 400, Code: "BadRequest"},
		} {
			run(t, op.action+"/"+fault.Code, func(t *testing.T, r *rig) {
				r.Fail(op.action, fault)
				err := op.call(t.Context(), r.cfg)
				assert.Equal(t, fault.Code, codeOf(err))
				assert.False(t, tokensource.IsFatal(err))
				assert.Equal(t, 1, r.fetches)
			})
		}
	}
}

func TestRequestExpiredIsExpiryOnceTheSDKHasCorrectedTheClock(t *testing.T) {
	run(t, "EC2", func(t *testing.T, r *rig) {
		r.SetSkew(20 * time.Minute)
		client := ec2.NewFromConfig(r.cfg)
		assert.Equal(t, "RequestExpired", codeOf(errorOf(client.DescribeInstances(t.Context(), nil))))
		assert.Equal(t, 1, r.fetches)
		r.Expire()
		require.NoError(t, errorOf(client.DescribeInstances(t.Context(), nil)))
		assert.Equal(t, 2, r.fetches)
	})
}

func TestModelledErrorIsAboutTheInput(t *testing.T) {
	for action, call := range map[string]func(context.Context, awssdk.Config) error{
		"AssumeRoleWithWebIdentity": func(ctx context.Context, cfg awssdk.Config) error {
			return errorOf(sts.NewFromConfig(cfg).AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{
				RoleArn: awssdk.String("arn"), RoleSessionName: awssdk.String("s"), WebIdentityToken: awssdk.String("token"),
			}))
		},
		"": func(ctx context.Context, cfg awssdk.Config) error { // signed, and of a service that the fake has no names for
			return errorOf(ssooidc.NewFromConfig(cfg).CreateTokenWithIAM(ctx, &ssooidc.CreateTokenWithIAMInput{ClientId: awssdk.String("c"), GrantType: awssdk.String("g")}))
		},
	} {
		run(t, action, func(t *testing.T, r *rig) {
			require.NoError(t, errorOf(r.cfg.Credentials.Retrieve(t.Context())))
			r.Fail(action, fakeaws.Fault{Status: 400, Code: "ExpiredTokenException"})
			err := call(t.Context(), r.cfg)
			assert.Equal(t, "ExpiredTokenException", codeOf(err))
			assert.False(t, tokensource.IsFatal(err))
			assert.Equal(t, 1, r.fetches)
		})
	}
}

func TestDoubtfulRefusalsEarnOneLookAndProveNothing(t *testing.T) {
	type doubt struct {
		operation
		fault   fakeaws.Fault
		undated bool
	}
	minio := http.Header{"Server": {"MinIO"}}
	doubts := []doubt{
		{head, fakeaws.Fault{Status: 400, Code: "BadRequest"}, false},
		{head, fakeaws.Fault{Status: 403, Code: "Forbidden", Header: minio}, true},
	}
	for _, op := range operations {
		doubts = append(doubts,
			doubt{op, fakeaws.Fault{Status: 403, Code: "InvalidAccessKeyId"}, true},
			doubt{op, fakeaws.Fault{Status: 400, Code: "RequestExpired", Header: http.Header{"Date": nil}}, false})
	}
	for _, d := range doubts {
		name := d.action + "/" + d.fault.Code
		run(t, name+"/new keys", func(t *testing.T, r *rig) {
			r.undated = d.undated
			r.Fail(d.action, d.fault)
			r.requireReplayed(t, d.call(t.Context(), r.cfg))
		})
		run(t, name+"/same keys", func(t *testing.T, r *rig) {
			r.undated, r.stuck = d.undated, true
			r.Fail(d.action, d.fault)
			err := d.call(t.Context(), r.cfg)
			assert.Equal(t, d.fault.Code, codeOf(err))
			assert.False(t, tokensource.IsFatal(err))
			assert.Equal(t, 2, r.fetches)
			assert.Len(t, r.Requests(""), 1)
		})
	}
	run(t, "Amazon's 403 to a HEAD is no doubt at all", func(t *testing.T, r *rig) {
		r.undated = true
		r.Fail(head.action, fakeaws.Fault{Status: 403})
		assert.Equal(t, "Forbidden", codeOf(head.call(t.Context(), r.cfg)))
		assert.Equal(t, 1, r.fetches)
	})
}

// A slowClient holds its first request until the keys have expired.
type slowClient struct{ *fakeaws.Cloud }

func (c slowClient) Do(req *http.Request) (*http.Response, error) {
	if len(c.Requests("")) == 0 {
		time.Sleep(61 * time.Minute)
	}
	return c.Cloud.Do(req)
}

func TestUnknownKeyAfterAKnownExpiry(t *testing.T) {
	for _, op := range operations {
		for _, stuck := range []bool{false, true} {
			run(t, fmt.Sprintf("%s/stuck=%v", op.action, stuck), func(t *testing.T, r *rig) {
				r.stuck, r.cfg.HTTPClient = stuck, slowClient{r.Cloud}
				r.Fail(op.action, fakeaws.Fault{Status: 403, Code: "InvalidAccessKeyId"})
				err := op.call(t.Context(), r.cfg)
				if !stuck {
					r.requireReplayed(t, err)
					return
				}
				require.ErrorIs(t, err, tokensource.ErrExpiredToken)
				assert.Equal(t, "InvalidAccessKeyId", codeOf(err))
			})
		}
	}
}
