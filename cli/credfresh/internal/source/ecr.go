package source

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/awsreply"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

var ecrType = Type{
	Name:     "ecr",
	Help:     "The password for a region's ECR registries, as `aws ecr get-login-password` prints it. It lasts 12 hours, and is renewed whenever its keys are.",
	Username: "AWS",
	Kind:     credential.Token,
	Keys:     []setting.Declared{From.Required(), regionKey},
	Parent:   credential.AWSKeys,
	Open: func(ctx context.Context, r *Request) (*credential.Credential, error) {
		cfg, err := derivedConfig(ctx, r, "")
		if err != nil {
			return nil, err
		}
		return r.derived(ecrSource(cfg, r.Parent.Keys)), nil
	},
}

// An ecrPassword keeps ECR's own expiry, which Derive caps at that of the keys.
type ecrPassword struct {
	text   string
	expiry time.Time
}

// ecrSource returns a Source of passwords. AWS does not promise that one outlives its
// keys, so it is renewed before they expire. Failing that, it is used to its stated end.
func ecrSource(cfg awssdk.Config, keys *tokensource.Renewer[aws.Keys]) tokensource.Source[string] {
	client := ecr.NewFromConfig(cfg, func(o *ecr.Options) { o.Retryer, o.RetryMaxAttempts = awssdk.NopRetryer{}, 0 }) // the Renewer retries
	passwords := tokensource.Derive(keys, func(ctx context.Context, keys tokensource.Token[aws.Keys]) (tokensource.Token[ecrPassword], error) {
		password, err := askECR(ctx, client, keys.Value)
		return tokensource.Token[ecrPassword]{Value: password, Expiry: password.expiry, Hint: keys.Hint}, err
	})
	return sealed.Source("aws ecr password for "+cfg.Region, func(ctx context.Context) (tokensource.Token[string], error) {
		capped, err := passwords.Token(ctx)
		if err != nil {
			return tokensource.Token[string]{}, err
		}
		capped, _ = tokensource.Schedule(ctx, capped, time.Now())
		return tokensource.Token[string]{Value: capped.Value.text, Expiry: capped.Value.expiry, RenewAt: capped.RenewAt, Hint: capped.Hint}, nil
	})
}

func askECR(ctx context.Context, client *ecr.Client, keys aws.Keys) (ecrPassword, error) {
	reply, err := client.GetAuthorizationToken(ctx, nil, func(o *ecr.Options) {
		o.Credentials = credentials.NewStaticCredentialsProvider(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
	})
	if err != nil {
		return ecrPassword{}, markECR(err)
	}
	for _, data := range reply.AuthorizationData {
		pair, err := base64.StdEncoding.DecodeString(awssdk.ToString(data.AuthorizationToken))
		if _, password, _ := strings.Cut(string(pair), ":"); err == nil && password != "" {
			return ecrPassword{password, awssdk.ToTime(data.ExpiresAt)}, nil
		}
	}
	return ecrPassword{}, awsreply.ErrEmpty
}

// markECR gives an error of the SDK's its kind.
func markECR(err error) error {
	var (
		said     smithy.APIError
		answered *smithyhttp.ResponseError
	)
	switch {
	case !errors.As(err, &said) || !errors.As(err, &answered):
		return err
	case slices.Contains([]string{"ExpiredTokenException", "UnrecognizedClientException"}, said.ErrorCode()):
		return tokensource.Refused(err)
	case retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool(): // which comes with a 400
		return err
	default:
		return tokensource.IssuerStatusError(answered.HTTPStatusCode(), answered.Response.Header, err)
	}
}
