package aws

import (
	"context"
	"encoding/base64"
	"errors"
	"time"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/sealed"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/credfresh/credfresh/tokensource"
)

// EKS accepts a token for 15 minutes, whatever its X-Amz-Expires says. Like the
// aws CLI, we state 60 seconds there, and leave a minute for clocks that differ.
const (
	eksLifetime = 14 * time.Minute
	eksExpires  = "60"
)

// EKSToken returns a Source of bearer tokens for the named EKS cluster, as
// "aws eks get-token" prints them. Use it with a [tokensource.Transport].
//
// Signing one takes no request. Each expires after 14 minutes or with the keys
// that signed it, whichever comes first, and a refusal of one replaces the keys
// too, as [tokensource.Derive] describes.
//
// The token names the region's own STS, whatever the environment says, since
// EKS accepts no other. optFns can change that, to a FIPS endpoint for instance.
func EKSToken(keys *tokensource.Renewer[Keys], region, cluster string, optFns ...func(*sts.Options)) tokensource.Source[string] {
	region, cluster = normalName(region), input.Trim(cluster)
	name := "aws eks token for " + cluster
	if region == "" || cluster == "" {
		return sealed.Failing[string]("aws eks token", errors.New("the region or the cluster's name is empty"))
	}

	presigner := sts.NewPresignClient(sts.New(sts.Options{Region: region}, optFns...))
	return sealed.Source(name, tokensource.Derive(keys, func(ctx context.Context, keys token) (tokensource.Token[string], error) {
		now := time.Now().Truncate(time.Second)
		signed, err := presigner.PresignGetCallerIdentity(ctx, nil, sts.WithPresignClientFromClientOptions(func(o *sts.Options) {
			o.Credentials = awssdk.CredentialsProviderFunc(func(context.Context) (awssdk.Credentials, error) { return sdkCredentials(keys), nil })
		}, sts.WithAPIOptions(
			smithyhttp.SetHeaderValue("X-K8s-Aws-Id", cluster),
			smithyhttp.SetHeaderValue("X-Amz-Expires", eksExpires), // the signer moves it to the query
		)))
		if err != nil {
			return tokensource.Token[string]{}, tokensource.Permanent(err)
		}
		return tokensource.Token[string]{
			Value:    "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)),
			IssuedAt: now, Expiry: now.Add(eksLifetime), Hint: keys.Hint,
		}, nil
	}).Token)
}
