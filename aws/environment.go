package aws

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
)

const environmentHint = "export new keys in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, " +
	"or unset those to use a profile, and start again"

// An environmentSource has the keys that the program was started with.
type environmentSource struct {
	keys   Keys
	expiry expiryHint
	asked  atomic.Bool
}

func (*environmentSource) String() string { return "aws environment" }

func (s *environmentSource) Token(ctx context.Context) (token, error) {
	again := s.asked.Swap(true)
	if !again {
		s.expiry.warnIfUnreadable(ctx)
	}
	t, err := environmentToken(s.keys, s.expiry)
	if err == nil && again && !t.Expiry.IsZero() && !t.ExpiryAssumed {
		return token{}, &tokensource.ExpiredTokenError{
			Expiry: t.Expiry,
			Err:    errors.New("keys in the environment cannot be renewed while the program runs"),
			Hint:   environmentHint,
		}
	}
	return t, err
}

// environmentToken dates keys by the expiry hint that was exported with them.
func environmentToken(keys Keys, n expiryHint) (token, error) {
	t := token{Value: keys, Hint: environmentHint}
	if !keys.temporary() {
		return t, nil
	}
	t.Expiry, t.ExpiryAssumed = n.expiry(time.Now())
	if !t.Expiry.IsZero() && !t.Expiry.After(time.Now()) {
		return token{}, &tokensource.ExpiredTokenError{
			Expiry: t.Expiry,
			Err:    fmt.Errorf("%s is in the past (unset it if it is left over from other keys)", n.name),
			Hint:   environmentHint,
		}
	}
	return t, nil
}

// exportedKeys drops the carriage returns and quotes that an env file can leave on values.
func exportedKeys(env config.EnvConfig) Keys {
	c := env.Credentials
	keys := Keys{input.Trim(c.AccessKeyID), input.Trim(c.SecretAccessKey), input.Trim(c.SessionToken), input.Trim(c.AccountID)}
	if keys.lackSessionToken() {
		keys.SessionToken = input.Trim(os.Getenv("AWS_SECURITY_TOKEN")) // its older name, which boto3 reads
	}
	return keys
}

func expiryHintInEnvironment() expiryHint {
	for _, name := range expiryVariables {
		if text := os.Getenv(name); text != "" {
			return expiryHint{name, text}
		}
	}
	return expiryHint{}
}
