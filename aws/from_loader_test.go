package aws_test

import (
	"context"
	"errors"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

// loader tries the keys' provider, and keeps only the text of its error, as a Terraform diagnostic does.
func (w *world) loader() tokensource.Source[aws.Keys] {
	return aws.FromLoader(func(ctx context.Context) (awssdk.Config, error) {
		cfg, err := config.LoadDefaultConfig(ctx, w.options(config.WithRetryMaxAttempts(1))...)
		if err == nil {
			_, err = cfg.Credentials.Retrieve(ctx)
		}
		if err != nil {
			return cfg, errors.New(err.Error() + "\n")
		}
		return cfg, nil
	})
}

func TestLoadersFailuresAreJudgedFromTheirText(t *testing.T) {
	for _, c := range []struct {
		action string
		fault  fakeaws.Fault
		want   string
	}{
		{"AssumeRole", fakeaws.Fault{Status: 403, Code: "ExpiredToken"}, "login"},
		{"AssumeRole", fakeaws.Fault{Status: 403, Code: "AccessDenied"}, "permanent"},
		{"AssumeRole", fakeaws.Fault{Status: 400, Code: "Throttling"}, "transient"},
		{"AssumeRole", fakeaws.Fault{Status: 503, Code: "Down"}, "transient"},
		{"AssumeRoleWithWebIdentity", fakeaws.Fault{Status: 400, Code: "ExpiredTokenException"}, "login"},
		{"CreateToken", fakeaws.Fault{Status: 400, Code: "InvalidGrantException"}, "login"},
		{"CreateToken", fakeaws.Fault{Status: 500, Code: "InternalServerException"}, "transient"},
	} {
		virtually(t, func(t *testing.T, w *world) {
			issuers[c.action](w)
			w.Fail(c.action, c.fault)
			_, err := w.loader().Token(t.Context())
			assert.Equal(t, c.want, kindOf(err), "%+v: %v", c, err)
		})
	}
	virtually(t, func(t *testing.T, w *world) {
		_, err := w.loader().Token(t.Context())
		requirePermanent(t, err, "IMDS")
	})
}

func TestLoaderOutlastsARewriteAndNeverFallsToTheInstance(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.setenv("AWS_EC2_METADATA_DISABLED", "")
		keys := w.Issue(time.Hour)
		w.save(keys, "aws_expiration = "+stamp(keys.Expires))
		cfg, renewer := w.startOn(w.loader())
		require.NoError(t, w.call(cfg))
		assert.WithinDuration(t, keys.Expires, renewer.Status().Expiry, 0)

		w.Expire()
		w.write(w.credentials)
		time.AfterFunc(time.Second, func() { w.save(w.Issue(time.Hour)) })
		assert.Contains(t, w.arn(cfg), "user/demo")

		w.Expire()
		w.write(w.credentials)
		err := w.call(cfg)
		assert.True(t, tokensource.NeedsLogin(err), err)
		assert.Contains(t, requireExpired(t, err).Hint, w.credentials)
	})
}
