package awschain_test

import (
	"context"
	"encoding/base64"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/tokensource"
)

// Each token is signed again at the instant that the CLI's names, so the signatures must be equal.
func TestRDSAndEKSTokensAreTheCLIs(t *testing.T) {
	cli := interop.Program(t, "aws")
	const id, secret, session = "ASIAEXAMPLE", "example", "a/session+token="
	for name, c := range map[string]struct {
		args   string
		source func(*tokensource.Renewer[aws.Keys]) tokensource.Source[string]
	}{
		"RDS": {"rds generate-db-auth-token --hostname db.example.test --port 5432 --username app@corp --region eu-west-1", func(keys *tokensource.Renewer[aws.Keys]) tokensource.Source[string] {
			return aws.RDSToken(keys, "db.example.test:5432", "eu-west-1", "app@corp")
		}},
		"EKS": {"eks get-token --cluster-name prod --region cn-north-1 --query status.token --output text", func(keys *tokensource.Renewer[aws.Keys]) tokensource.Source[string] {
			return aws.EKSToken(keys, "cn-north-1", "prod")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), cli, strings.Fields(c.args)...)
			cmd.Env, cmd.Stderr = interop.Env(t, "AWS_ACCESS_KEY_ID="+id, "AWS_SECRET_ACCESS_KEY="+secret, "AWS_SESSION_TOKEN="+session), t.Output()
			out, err := cmd.Output()
			require.NoError(t, err)
			theirs := signedURL(t, strings.Trim(string(out), "\"\n"))
			signedAt, err := time.Parse("20060102T150405Z", theirs.Query().Get("X-Amz-Date"))
			require.NoError(t, err)

			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(signedAt))
				keys := tokensource.New(aws.FromProvider(credentials.NewStaticCredentialsProvider(id, secret, session)))
				defer keys.Close()
				token, err := c.source(keys).Token(context.Background())
				require.NoError(t, err)
				ours := signedURL(t, token.Value)
				assert.Equal(t, theirs.Host, ours.Host)
				assert.Equal(t, theirs.Query(), ours.Query())
			})
		})
	}
}

func signedURL(t *testing.T, token string) *url.URL {
	text := "https://" + token
	if encoded, isEKS := strings.CutPrefix(token, "k8s-aws-v1."); isEKS {
		decoded, err := base64.RawURLEncoding.DecodeString(encoded)
		require.NoError(t, err)
		text = string(decoded)
	}
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}
