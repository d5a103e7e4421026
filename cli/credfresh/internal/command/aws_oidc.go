package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/loopback"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// A webIdentityRole is a Source that assumes a role with a new OIDC token each time.
type webIdentityRole struct {
	client       *sts.Client
	arn, session string
	assertions   tokensource.Source[string]
	hint         string
}

func (l *awsLogins) webIdentity(ctx context.Context, profile, arn string) (tokensource.Source[aws.Keys], error) {
	cfg, err := l.config(ctx, profile)
	if err != nil {
		return nil, err
	}
	role := &webIdentityRole{
		client:  sts.NewFromConfig(cfg, func(o *sts.Options) { o.Retryer = retry.NewStandard(noRetryables) }),
		arn:     arn,
		session: cmp.Or(l.env.Get("AWS_ROLE_SESSION_NAME"), fmt.Sprintf("credfresh-%d", time.Now().UnixNano())),
	}
	if l.githubOIDC {
		role.hint = githubHint
		role.assertions, err = githubAssertions(l.env)
	} else {
		role.hint = "have --oidc-command print a new token each time"
		role.assertions = cli.Command(l.oidcWords[0], l.oidcWords[1:]...)
	}
	return role, err
}

// noRetryables leaves transient errors to the Renewer. The SDK's provider adds
// InvalidIdentityToken, which STS also says if it cannot reach the token's issuer.
func noRetryables(o *retry.StandardOptions) { o.Retryables, o.RateLimiter = nil, ratelimit.None }

func (r *webIdentityRole) String() string { return "aws role " + r.arn }

func (r *webIdentityRole) Token(ctx context.Context) (token tokensource.Token[aws.Keys], err error) {
	got, err := r.assertions.Token(ctx)
	if err != nil {
		return token, err
	}
	token, err = aws.FromProvider(stscreds.NewWebIdentityRoleProvider(r.client, r.arn, assertion(got.Value),
		func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = r.session })).Token(ctx)

	// Servers other than AWS's have no code of their own for a token that has run out.
	var ended *tokensource.ExpiredTokenError
	if expiry := jwt.Read(got.Value).Expiry; errors.As(err, &ended) {
		err = &tokensource.ExpiredTokenError{Err: ended.Err, Hint: r.hint}
	} else if tokensource.IsFatal(err) && !expiry.IsZero() && time.Until(expiry) < time.Second {
		err = &tokensource.ExpiredTokenError{Err: errors.New("the OIDC token has expired"), Hint: r.hint}
	}
	token.Hint = r.hint
	return token, redact.Error(err, got.Value)
}

// An assertion is an OIDC token in the SDK's form.
type assertion string

func (a assertion) GetIdentityToken() ([]byte, error) { return []byte(a), nil }

const githubHint = "run the job again, since GitHub no longer gives it OIDC tokens"

// githubAssertions returns the Source of a GitHub Actions job's OIDC tokens for AWS.
func githubAssertions(env childenv.Env) (tokensource.Func[string], error) {
	const urlVariable, tokenVariable = "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
	address, bearer := strings.TrimSpace(env.Get(urlVariable)), strings.TrimSpace(env.Get(tokenVariable))
	if address == "" || bearer == "" {
		return nil, tokensource.Permanent(errors.New("--github-oidc needs " + urlVariable + " and " + tokenVariable +
			`; give the job "permissions: id-token: write"`))
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && (u.Scheme != "http" || !loopback.Is(u)) {
		return nil, tokensource.Permanent(errors.New(urlVariable + " must be an https URL, since a token is sent to it"))
	}
	query := u.Query()
	query.Set("audience", "sts.amazonaws.com")
	u.RawQuery = query.Encode()

	client := &http.Client{CheckRedirect: noRedirect}
	return func(ctx context.Context) (token tokensource.Token[string], err error) {
		req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"Authorization": {"Bearer " + bearer}}}
		resp, err := client.Do(req.WithContext(ctx))
		if err != nil {
			return token, tokensource.IssuerError(nil, fmt.Errorf("asking GitHub for an OIDC token: %w", err))
		}
		defer resp.Body.Close()
		token.Value, err = readGitHubReply(resp)
		return token, err
	}, nil
}

func readGitHubReply(resp *http.Response) (string, error) {
	var body struct{ Value string }
	if resp.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&body) == nil && body.Value != "" {
		return body.Value, nil
	}
	cause := fmt.Errorf("GitHub answered %d %s, with no OIDC token", resp.StatusCode, http.StatusText(resp.StatusCode))
	err := tokensource.IssuerError(resp, cause)
	if tokensource.IsFatal(err) && resp.StatusCode == http.StatusUnauthorized {
		return "", &tokensource.ExpiredTokenError{Err: cause, Hint: githubHint}
	}
	return "", err
}
