package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/internal/terminal"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	mfaHint    = "start again and give a new MFA code"
	mfaTimeout = 30 * time.Second // about as long as a code is good for
)

// An mfaDevice is one user's.
type mfaDevice struct{ accessKeyID, serial string }

func needsMFA(role *profiles.Profile) bool { return role.Get("mfa_serial") != "" }

// useMFA makes chain assume the roles with a session that an MFA code has
// opened. The SDK would spend a code on each renewal.
func (l *awsLogins) useMFA(ctx context.Context, chain *awsChain, origin *profiles.Profile, roles []*profiles.Profile, options []tokensource.Option) error {
	guarded, last := slices.IndexFunc(roles, needsMFA), roles[len(roles)-1]
	serial := roles[guarded].Get("mfa_serial")
	if !l.mayPrompt {
		return tokensource.Permanent(fmt.Errorf("the AWS profile %q needs an MFA code; name it with --aws-profile, to be asked at the start", last.Name))
	}
	if !terminal.Present() {
		return tokensource.Permanent(fmt.Errorf("the AWS profile %q needs an MFA code, and there is no terminal to ask on; "+
			"run this in a terminal, or use a profile without mfa_serial", last.Name))
	}
	cfg, err := l.config(ctx, last.Name)
	if err != nil {
		return err
	}
	user := tokensource.New(l.originKeys(origin), options...)
	defer user.Close()
	keys, err := user.Token(ctx)
	if err != nil {
		return err
	}

	var session tokensource.Token[aws.Keys]
	if keys.Value.SessionToken == "" {
		session, err = l.mfaSession(ctx, cfg, keys.Value, serial)
	} else {
		// AWS opens a session only for a user's own keys, so the code goes on the role.
		session, err = assumeWithCode(ctx, cfg, keys.Value, roles[:guarded+1])
		roles = roles[guarded+1:]
	}
	if err != nil {
		return err
	}
	chain.source, chain.login = &mfaSource{session: session}, credential.Login{End: session.Expiry, Hint: mfaHint}
	if keys.Value.SessionToken != "" {
		chain.login.Unrenewable = tokensource.Permanent(fmt.Errorf("the keys of profile %q cannot be renewed without another MFA code; "+
			"for a job that may outlast them, give it a source_profile with long-term keys", last.Name))
	}
	for _, role := range roles {
		chain.assume(cfg, role.Get("role_arn"), options, roleOptions(role))
	}
	return nil
}

// originKeys returns the Source of the keys that a chain of roles starts from.
func (l *awsLogins) originKeys(origin *profiles.Profile) tokensource.Source[aws.Keys] {
	switch {
	case origin.Get("role_arn") == "" || origin.Get("web_identity_token_file") != "":
		return l.find(origin.Name)
	case origin.Get("credential_source") == "Environment" && l.hasEnvironmentKeys():
		return l.find("")
	case origin.HasKeys():
		return aws.FromProvider(credentials.NewStaticCredentialsProvider(
			origin.Get("aws_access_key_id"), origin.Get("aws_secret_access_key"), origin.Get("aws_session_token")))
	}
	return tokensource.Func[aws.Keys](func(context.Context) (token tokensource.Token[aws.Keys], _ error) {
		return token, tokensource.Permanent(fmt.Errorf("the AWS profile %q has mfa_serial and no user's keys: "+
			"give it a source_profile, or keys in the environment with credential_source = Environment", origin.Name))
	})
}

func roleOptions(role *profiles.Profile) func(*stscreds.AssumeRoleOptions) {
	return func(o *stscreds.AssumeRoleOptions) {
		seconds, _ := strconv.Atoi(role.Get("duration_seconds")) // the SDK has refused what is no number
		o.Duration, o.RoleSessionName = cmp.Or(time.Duration(seconds)*time.Second, time.Hour), role.Get("role_session_name")
		if id := role.Get("external_id"); id != "" {
			o.ExternalID = &id
		}
	}
}

// mfaSession returns the session of a user's device, for which it asks once.
func (l *awsLogins) mfaSession(ctx context.Context, cfg awssdk.Config, user aws.Keys, serial string) (tokensource.Token[aws.Keys], error) {
	device := mfaDevice{user.AccessKeyID, serial}
	if session, ok := l.Run.mfaSessions[device]; ok {
		return session, nil
	}
	cfg.Credentials = staticProvider(user)
	session, err := spendCode(ctx, serial, func(ctx context.Context, code string) (awssdk.Credentials, error) {
		out, err := sts.NewFromConfig(cfg).GetSessionToken(ctx, &sts.GetSessionTokenInput{SerialNumber: &serial, TokenCode: &code})
		if err != nil {
			return awssdk.Credentials{}, err
		}
		c := out.Credentials
		return awssdk.Credentials{
			AccessKeyID: awssdk.ToString(c.AccessKeyId), SecretAccessKey: awssdk.ToString(c.SecretAccessKey),
			SessionToken: awssdk.ToString(c.SessionToken), CanExpire: true, Expires: awssdk.ToTime(c.Expiration),
		}, nil
	})
	if err == nil {
		if l.Run.mfaSessions == nil {
			l.Run.mfaSessions = map[mfaDevice]tokensource.Token[aws.Keys]{}
		}
		l.Run.mfaSessions[device] = session
	}
	return session, err
}

// assumeWithCode assumes each role once, and the last with an MFA code.
func assumeWithCode(ctx context.Context, cfg awssdk.Config, keys aws.Keys, roles []*profiles.Profile) (tokensource.Token[aws.Keys], error) {
	serial := roles[len(roles)-1].Get("mfa_serial")
	return spendCode(ctx, serial, func(ctx context.Context, code string) (awssdk.Credentials, error) {
		cfg.Credentials = staticProvider(keys)
		for _, role := range roles {
			cfg.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role.Get("role_arn"), roleOptions(role), func(o *stscreds.AssumeRoleOptions) {
				if needsMFA(role) {
					o.SerialNumber, o.TokenProvider = &serial, func() (string, error) { return code, nil }
				}
			})
		}
		return cfg.Credentials.Retrieve(ctx)
	})
}

func staticProvider(keys aws.Keys) awssdk.CredentialsProvider {
	return credentials.NewStaticCredentialsProvider(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
}

var codeForm = pattern.Lazy(`^\d{6}$`)

// spendCode asks the person for a code, and exchanges it for keys.
func spendCode(ctx context.Context, serial string, exchange func(context.Context, string) (awssdk.Credentials, error)) (token tokensource.Token[aws.Keys], err error) {
	typed, err := ask(ctx, "credfresh: MFA code for "+serial+": ")
	code := strings.Join(strings.Fields(typed), "") // apps show it as two groups
	if err == nil && !codeForm().MatchString(code) {
		err = errors.New("an MFA code is six digits")
	}
	if err != nil {
		return token, &tokensource.ExpiredTokenError{Source: serial, Err: err, Hint: mfaHint}
	}

	ctx, cancel := context.WithTimeout(ctx, mfaTimeout)
	defer cancel()
	token, err = aws.FromProvider(awssdk.CredentialsProviderFunc(func(ctx context.Context) (awssdk.Credentials, error) {
		return exchange(ctx, code)
	})).Token(ctx)
	var said smithy.APIError
	if tokensource.IsFatal(err) && errors.As(err, &said) {
		err = &tokensource.ExpiredTokenError{Source: serial, Err: fmt.Errorf("%s: %s", said.ErrorCode(), said.ErrorMessage()), Hint: mfaHint}
	}
	token.Hint = mfaHint
	return token, err
}

// An mfaSource gives a session once. Another would take a code, and by then the
// program has the terminal.
type mfaSource struct {
	session tokensource.Token[aws.Keys]
	given   atomic.Bool
}

func (*mfaSource) String() string { return "aws MFA session" }

func (s *mfaSource) Token(context.Context) (tokensource.Token[aws.Keys], error) {
	if s.given.Swap(true) {
		return tokensource.Token[aws.Keys]{}, &tokensource.ExpiredTokenError{
			Expiry: s.session.Expiry, Err: errors.New("a new session takes another code"), Hint: mfaHint,
		}
	}
	return s.session, nil
}
