package aws

import (
	"context"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// An Identity is who AWS takes a caller to be.
type Identity struct {
	AccountID string
	ARN       string
	UserID    string
}

// CallerIdentity checks cfg's keys with one call to STS, which needs no
// permission. Call it at start-up, with a cfg from [LoadConfig] or
// [Configure], to get a [*tokensource.ExpiredTokenError] before any work has
// begun. Once it has succeeded, the Renewer's grace applies.
func CallerIdentity(ctx context.Context, cfg awssdk.Config) (Identity, error) {
	out, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return Identity{}, err
	}
	return Identity{awssdk.ToString(out.Account), awssdk.ToString(out.Arn), awssdk.ToString(out.UserId)}, nil
}
