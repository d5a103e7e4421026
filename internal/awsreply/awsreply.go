// Package awsreply checks what AWS's issuers answer before the SDK's providers read it.
package awsreply

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/signin"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"
)

// ErrEmpty is transient, since something else has answered for the issuer.
var ErrEmpty = errors.New("the reply is a success that holds no credentials")

// RefuseEmpty makes an error of a success with nothing in it, as a proxy
// may send. The SDK's providers would panic, on a goroutine of their own, or
// save it over the login on disk.
func RefuseEmpty(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("credfresh.RefuseEmptyReply",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
			middleware.InitializeOutput, middleware.Metadata, error,
		) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			if err == nil && isEmpty(out) {
				err = ErrEmpty
			}
			return out, metadata, err
		}), middleware.Before)
}

func isEmpty(out middleware.InitializeOutput) bool {
	switch result := out.Result.(type) {
	case *sts.AssumeRoleOutput:
		c := result.Credentials
		return c == nil || c.AccessKeyId == nil || c.SecretAccessKey == nil || c.SessionToken == nil || c.Expiration == nil
	case *sts.AssumeRoleWithWebIdentityOutput:
		return result.Credentials == nil || result.Credentials.Expiration == nil
	case *sts.GetSessionTokenOutput:
		return result.Credentials == nil
	case *sso.GetRoleCredentialsOutput:
		return result.RoleCredentials == nil
	case *ssooidc.CreateTokenOutput:
		return result.AccessToken == nil
	case *signin.CreateOAuth2TokenOutput:
		t := result.TokenOutput
		return t == nil || t.AccessToken == nil || t.ExpiresIn == nil || t.RefreshToken == nil
	}
	return false
}
