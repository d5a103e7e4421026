package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
	"github.com/credfresh/credfresh/internal/awsfile"
	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/tokensource"
)

// loginOf says what the environment and the files tell of a profile's login.
func (l *awsLogins) loginOf(ctx context.Context, profile string, underRole bool) credential.Login {
	origin, roles := l.chainOf(profile)
	switch {
	case profile == "" && l.hasEnvironmentKeys(), origin.Get("credential_source") == "Environment":
		if l.env.Get("AWS_SESSION_TOKEN") != "" {
			return l.exportedSession(ctx, underRole || roles != nil)
		}
	case origin.Get("sso_account_id") != "" && !origin.HasKeys():
		return credential.Login{End: ssoEnd(origin), Hint: `run "aws sso login" for the profile ` + origin.Name}
	}
	return credential.Login{}
}

// exportedSession describes session keys in the environment.
func (l *awsLogins) exportedSession(ctx context.Context, underRole bool) credential.Login {
	facts := credential.Login{Derived: underRole, Unrenewable: tokensource.Permanent(errors.New("the session keys in the environment cannot be renewed; " +
		"for a job that may outlast them, use --aws-profile, or --aws-role with --github-oidc or --oidc-command"))}
	if underRole && l.hasEnvironmentKeys() {
		if keys, err := l.find("").Token(ctx); err == nil && !keys.ExpiryAssumed { // the fetch reports an error
			facts.End, facts.Hint = keys.Expiry, keys.Hint
		}
	}
	return facts
}

// ssoEnd returns when a profile's SSO login ends. That is known only if it cannot be refreshed.
func ssoEnd(profile *profiles.Profile) time.Time {
	session := profile.Get("sso_session")
	path, err := ssocreds.StandardCachedTokenFilepath(cmp.Or(session, profile.Get("sso_start_url")))
	if err != nil {
		return time.Time{}
	}
	text, _ := awsfile.Read(path) // the fetch reports a file that cannot be read
	return cachedLoginEnd(text, session != "")
}

// cachedLoginEnd reads a file in the SSO cache. Only an sso-session uses its refresh token.
func cachedLoginEnd(text string, isSession bool) time.Time {
	var cached struct{ ExpiresAt, RefreshToken string }
	if json.Unmarshal([]byte(text), &cached) != nil || isSession && cached.RefreshToken != "" {
		return time.Time{}
	}
	end, err := date.Parse(cached.ExpiresAt)
	if err != nil {
		return time.Time{}
	}
	return date.Next(end.In(time.UTC), time.Now())
}
