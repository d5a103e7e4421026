package recipes

import (
	"context"
	"strings"
	"testing"
	"time"

	awsv1 "github.com/aws/aws-sdk-go/aws"                     //nolint:staticcheck // the recipe is for those who still use it
	v1credentials "github.com/aws/aws-sdk-go/aws/credentials" //nolint:staticcheck // the same
	"github.com/aws/aws-sdk-go/aws/session"                   //nolint:staticcheck // the same
	"github.com/aws/aws-sdk-go/service/s3"                    //nolint:staticcheck // the same
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

type putFunc func(context.Context) error

func minioPut(t *testing.T, server *minioserver.Server, r *tokensource.Renewer[aws.Keys]) putFunc {
	client, err := minio.New(strings.TrimPrefix(server.URL, "http://"), &minio.Options{Creds: credentials.New(minioKeys{r}), Region: minioserver.Region})
	require.NoError(t, err)
	return func(ctx context.Context) error {
		_, err := client.PutObject(ctx, minioserver.Bucket, "minio-go", strings.NewReader("text"), 4, minio.PutObjectOptions{})
		return err
	}
}

func v1Put(t *testing.T, server *minioserver.Server, r *tokensource.Renewer[aws.Keys]) putFunc {
	sess, err := session.NewSession(awsv1.NewConfig().WithCredentials(v1credentials.NewCredentials(v1Keys{r})).
		WithEndpoint(server.URL).WithRegion(minioserver.Region).WithS3ForcePathStyle(true))
	require.NoError(t, err)
	client := s3.New(sess)
	return func(ctx context.Context) error {
		_, err := client.PutObjectWithContext(ctx, &s3.PutObjectInput{Bucket: awsv1.String(minioserver.Bucket), Key: awsv1.String("v1"), Body: strings.NewReader("text")})
		return err
	}
}

func TestS3ClientsOutlastTheirKeysOnRealMinIO(t *testing.T) {
	t.Setenv("AWS_CA_BUNDLE", "") // for which the older SDK would change http.DefaultClient
	const life = 4 * time.Second
	server := minioserver.Start(t)
	keys := renew(t, aws.WebIdentity(server.Config(), server.RoleARN, oidc.File(server.Issuer.TokenFile(t, life))))
	ended := renew(t, tokensource.Func[aws.Keys](func(context.Context) (tokensource.Token[aws.Keys], error) {
		return tokensource.Token[aws.Keys]{}, &tokensource.ExpiredTokenError{Hint: "log in again"}
	}))

	for name, connect := range map[string]func(*testing.T, *minioserver.Server, *tokensource.Renewer[aws.Keys]) putFunc{"minio-go": minioPut, "aws-sdk-go": v1Put} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Empty(t, interop.Work(t, 3*life, func() {}, connect(t, server, keys)))
			assert.ErrorIs(t, connect(t, server, ended)(t.Context()), tokensource.ErrExpiredToken)
		})
	}
}
