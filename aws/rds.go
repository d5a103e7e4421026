package aws

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/sealed"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/credfresh/credfresh/tokensource"
)

// rdsLifetime is the longest that RDS allows.
const rdsLifetime = 15 * time.Minute

// RDSToken returns a Source of passwords for IAM authentication to an RDS or
// Aurora database, or an RDS Proxy. endpoint is its HOST:PORT.
//
// They are what "aws rds generate-db-auth-token" prints, and signing them takes no
// request. Each expires after 15 minutes or with the keys that signed it,
// whichever comes first, and a refusal of one replaces the keys too, as
// [tokensource.Derive] describes. Use it with package sqlauth or pgxauth.
func RDSToken(keys *tokensource.Renewer[Keys], endpoint, region, user string) tokensource.Source[string] {
	endpoint, region = input.Trim(endpoint), normalName(region)
	endpoint = strings.TrimSuffix(strings.TrimPrefix(endpoint, "https://"), "/")
	if err := checkRDS(endpoint, region, user); err != nil {
		return sealed.Failing[string]("aws rds token", err)
	}

	query := url.Values{"Action": {"connect"}, "DBUser": {user}, "X-Amz-Expires": {strconv.Itoa(int(rdsLifetime.Seconds()))}}.Encode()
	return sealed.Source("aws rds token for "+user+" at "+endpoint, tokensource.Derive(keys,
		func(ctx context.Context, keys token) (tokensource.Token[string], error) {
			now := time.Now().Truncate(time.Second)
			req := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: "https", Host: endpoint, Path: "/", RawQuery: query}, Header: http.Header{}}
			signed, _, err := v4.NewSigner().PresignHTTP(ctx, sdkCredentials(keys), req, emptyPayload, "rds-db", region, now)
			return tokensource.Token[string]{
				Value: strings.TrimPrefix(signed, "https://"), IssuedAt: now, Expiry: now.Add(rdsLifetime), Hint: keys.Hint,
			}, err
		}).Token)
}

func checkRDS(endpoint, region, user string) error {
	host, port, _ := net.SplitHostPort(endpoint)
	switch _, err := strconv.ParseUint(port, 10, 16); {
	case err != nil || host == "" || strings.ContainsAny(host, "/?#@ "):
		return errors.New("the endpoint must be HOST:PORT, such as db.abc123.eu-west-1.rds.amazonaws.com:5432") // it may be a DSN, so it is not quoted
	case region == "":
		return errors.New("the region is empty")
	case user == "":
		return errors.New("the database user is empty")
	}
	return nil
}

// normalName forgives how a region or a service was typed, since a wrong one shows only as a refused login.
func normalName(name string) string { return strings.ToLower(input.Trim(name)) }
