package recipes

import (
	"context"

	"github.com/aws/aws-sdk-go/aws/credentials" //nolint:staticcheck // the recipe is for those who still use it

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

type v1Keys struct{ *tokensource.Renewer[aws.Keys] }

func (v1Keys) IsExpired() bool { return true } // so that the SDK always asks

func (k v1Keys) Retrieve() (credentials.Value, error) {
	token, err := k.Token(context.Background())
	return credentials.Value{
		AccessKeyID:     token.Value.AccessKeyID,
		SecretAccessKey: token.Value.SecretAccessKey,
		SessionToken:    token.Value.SessionToken,
	}, err
}
