package databases_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/test/interop/postgresserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const (
	endpoint = "orders.example:5432" // only signed, never dialled
	region   = "eu-west-1"
)

// keysOf returns the temporary keys that have the given session token.
func keysOf(session string) awssdk.Credentials {
	return awssdk.Credentials{AccessKeyID: "ASIAEXAMPLE", SecretAccessKey: fmt.Sprintf("%x", sha256.Sum256([]byte(session))), SessionToken: session}
}

func keysFrom(issuer *tokentest.Issuer) awssdk.CredentialsProviderFunc {
	return func(ctx context.Context) (awssdk.Credentials, error) {
		token, err := issuer.Token(ctx)
		keys := keysOf(token.Value)
		keys.CanExpire, keys.Expires = true, token.Expiry
		return keys, err
	}
}

// rdsAccepts takes a token that was signed for this endpoint, region and user,
// is within its own life of at most 15 minutes, and whose keys are still alive.
func rdsAccepts(issuer *tokentest.Issuer, user, token string) bool {
	host, rawQuery, _ := strings.Cut(token, "?")
	query, _ := url.ParseQuery(rawQuery)
	signedAt, _ := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	seconds, _ := strconv.Atoi(query.Get("X-Amz-Expires"))
	session := query.Get("X-Amz-Security-Token")
	if strings.TrimSuffix(host, "/") != endpoint || seconds > 900 || time.Since(signedAt).Seconds() > float64(seconds) || !accepts(issuer, session) {
		return false
	}

	want := url.Values{"Action": {"connect"}, "DBUser": {user}, "X-Amz-Expires": {strconv.Itoa(seconds)}}
	req := &http.Request{Method: http.MethodGet, Header: http.Header{}, URL: &url.URL{Scheme: "https", Host: endpoint, RawQuery: want.Encode()}}
	signed, _, err := v4.NewSigner().PresignHTTP(context.Background(), keysOf(session), req, fmt.Sprintf("%x", sha256.Sum256(nil)), "rds-db", region, signedAt)
	if err != nil {
		return false
	}
	_, signedQuery, _ := strings.Cut(signed, "?")
	want, _ = url.ParseQuery(signedQuery)
	return want.Encode() == query.Encode()
}

// The keys last seconds and the tokens 15 minutes, so each token dies with its keys.
func TestPostgreSQLWithRDSTokens(t *testing.T) {
	t.Parallel()
	issuers := newIssuer()
	server := postgresserver.StartWithCheck(t, func(user, token string) bool { return rdsAccepts(issuers.Tenant(user), user, token) })
	server.Exec("CREATE USER adapter; CREATE USER hook")
	compare(t, func(t *testing.T) job {
		issuer := issuers.Tenant("adapter")
		keys := newRenewer(t, tokensource.Func[aws.Keys](func(ctx context.Context) (tokensource.Token[aws.Keys], error) {
			k, err := keysFrom(issuer)(ctx)
			return tokensource.Token[aws.Keys]{
				Value: aws.Keys{AccessKeyID: k.AccessKeyID, SecretAccessKey: k.SecretAccessKey, SessionToken: k.SessionToken}, Expiry: k.Expires,
			}, err
		}))
		tokens := newRenewer(t, aws.RDSToken(keys, endpoint, region, "adapter"))
		return job{issuer, issuer.Revoke, sqlQuery(t, sqlauth.Connector(tokens, pgxConnector(parse(t, server.URL("adapter")))))}
	}, func(t *testing.T) job {
		issuer := issuers.Tenant("hook")
		keys := awssdk.NewCredentialsCache(keysFrom(issuer), func(o *awssdk.CredentialsCacheOptions) { o.ExpiryWindow = lifetime / 4 })
		hook := stdlib.OptionBeforeConnect(func(ctx context.Context, cfg *pgx.ConnConfig) (err error) {
			cfg.Password, err = auth.BuildAuthToken(ctx, endpoint, region, "hook", keys)
			return err
		})
		return job{issuer, issuer.Revoke, sqlQuery(t, stdlib.GetConnector(*parse(t, server.URL("hook")).ConnConfig, hook))}
	})
}
