package recipes

import (
	"context"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

type minioKeys struct{ *tokensource.Renewer[aws.Keys] }

func (minioKeys) IsExpired() bool { return true } // so that minio-go always asks

func (k minioKeys) Retrieve() (credentials.Value, error) { return k.RetrieveWithCredContext(nil) }

func (k minioKeys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	token, err := k.Token(context.Background())
	return credentials.Value{
		AccessKeyID:     token.Value.AccessKeyID,
		SecretAccessKey: token.Value.SecretAccessKey,
		SessionToken:    token.Value.SessionToken,
	}, err
}
