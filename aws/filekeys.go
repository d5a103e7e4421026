package aws

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/internal/awsfile"
	"github.com/credfresh/credfresh/internal/lifetime"
)

// fileOf returns the path of the file in which the SDK found a profile's keys.
func fileOf(profile *config.SharedConfig) string {
	return strings.TrimPrefix(profile.Credentials.Source, "SharedConfigCredentials: ")
}

// fileToken returns the keys that are written in a profile, dated by the expiry hints
// beside them. last is what the profile held before.
func fileToken(ctx context.Context, profile *config.SharedConfig, last Keys) (token, error) {
	keys, settings := keysOf(profile.Credentials), settingsBesideKeys(profile)
	if keys.lackSessionToken() {
		keys.SessionToken = settings.Get("aws_security_token") // its older name, which boto3 reads
	}
	// Scripts write the three values one at a time.
	switch {
	case keys.lackSessionToken():
		return token{}, errors.New("the profile has a temporary access key and no aws_session_token")
	case keys.SecretAccessKey == last.SecretAccessKey && keys.AccessKeyID != last.AccessKeyID:
		return token{}, errors.New("the profile has a new access key beside the old secret key")
	case !keys.temporary():
		return token{Value: keys}, nil
	case keys.SessionToken == last.SessionToken && keys.AccessKeyID != last.AccessKeyID:
		return token{}, errors.New("the profile has a new access key beside the old session token")
	}

	t, now := token{Value: keys}, time.Now()
	for _, name := range expirySettings {
		n := expiryHint{name, settings.Get(name)}
		if keys != last {
			n.warnIfUnreadable(ctx)
		}
		// An expiry hint that has passed may be left over from an earlier login, and of
		// several the last to pass is the likeliest to be about these keys.
		if expiry, guess := n.expiry(now); expiry.After(now) && expiry.After(t.Expiry) {
			t.Expiry, t.ExpiryAssumed = expiry, guess
		}
	}
	// So may one that is about to pass. From here on, AWS decides.
	if keys == last && t.Expiry.Sub(now) < 2*lifetime.MaxMargin {
		t.ExpiryAssumed = true
	}
	return t, nil
}

// settingsBesideKeys returns none if the file has changed since the SDK read keys from it.
func settingsBesideKeys(profile *config.SharedConfig) awsfile.Settings {
	text, _ := awsfile.Read(fileOf(profile))
	if settings := profileIn(text, profile.Profile); settings.Get("aws_access_key_id") == profile.Credentials.AccessKeyID {
		return settings
	}
	return nil
}
