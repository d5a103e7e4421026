package aws

import (
	"context"
	"strings"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/credfresh/credfresh/tokensource"
)

// quickAttempts gets the SDK past a lost connection, or lets it correct a
// skewed clock, for which older SDKs need three.
const quickAttempts = 3

var quickErrors = retry.IsErrorRetryables{
	retry.NoRetryCanceledError{}, retry.RetryableError{}, retry.RetryableConnectionError{},
	retry.RetryableErrorCode{Codes: map[string]struct{}{"SignatureDoesNotMatch": {}}}, // a skewed clock, which older SDKs miss
}

// A fetchRetryer is for the SDK clients that fetch keys. It leaves transient
// errors to the Renewer's backoff. A refusal, which the Renewer would not retry,
// gets what the program's retryer would have given it: the SDK adds
// InvalidIdentityToken to that, and programs add AccessDenied for a new role.
// Only what has expired is never retried.
type fetchRetryer struct{ awssdk.Retryer }

// newFetchRetryer takes a configuration's Retryer and RetryMaxAttempts, either of which may be unset.
func newFetchRetryer(programs func() awssdk.Retryer, maxAttempts int) func() awssdk.Retryer {
	return func() awssdk.Retryer {
		var r awssdk.Retryer = retry.NewStandard()
		if programs != nil {
			r = programs()
		}
		if maxAttempts > 0 {
			r = retry.AddWithMaxAttempts(r, maxAttempts)
		}
		return fetchRetryer{r}
	}
}

func (r fetchRetryer) MaxAttempts() int { return max(quickAttempts, r.Retryer.MaxAttempts()) }

func (r fetchRetryer) IsErrorRetryable(err error) bool {
	if quick := quickErrors.IsErrorRetryable(err); quick != awssdk.UnknownTernary {
		return quick.Bool()
	}
	return !strings.HasPrefix(replyIn(err).code, "ExpiredToken") && tokensource.IsFatal(classify(err, "")) && r.Retryer.IsErrorRetryable(err)
}

func (r fetchRetryer) RetryDelay(attempt int, err error) (time.Duration, error) {
	switch {
	case !quickErrors.IsErrorRetryable(err).Bool():
		return r.Retryer.RetryDelay(attempt, err)
	case attempt < quickAttempts:
		return 0, nil
	}
	return 0, err
}

// GetRetryToken has no quota, whose error would take the place of the issuer's.
func (fetchRetryer) GetRetryToken(context.Context, error) (release func(error) error, err error) {
	return func(error) error { return nil }, nil
}
