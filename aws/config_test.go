package aws_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

func fixed(keys awssdk.Credentials) awssdk.CredentialsProvider {
	return credentials.StaticCredentialsProvider{Value: keys}
}

func TestConfigureReplacesAnEarlierOneAndSparesCopies(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		first, second := w.Issue(0), w.Issue(0)
		original, _ := w.startOn(aws.FromProvider(fixed(first)))
		copied := original
		aws.Configure(&copied, tokensource.New(aws.FromProvider(fixed(second))))
		assert.Len(t, copied.APIOptions, 1)

		require.NoError(t, w.call(copied))
		assert.Equal(t, second.AccessKeyID, w.lastKey())
		require.NoError(t, w.call(original))
		assert.Equal(t, first.AccessKeyID, w.lastKey())
	})
}

func TestLoadConfigHonoursOptions(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.export(w.Issue(0))
		given, named := w.Issue(0), w.Issue(0)
		w.write(w.credentials, profile("dev", named))
		for want, option := range map[string]func(*config.LoadOptions) error{
			given.AccessKeyID: config.WithCredentialsProvider(fixed(given)),
			named.AccessKeyID: config.WithSharedConfigProfile("dev"),
		} {
			ctx, cancel := context.WithCancel(t.Context())
			cfg, err := aws.LoadConfig(ctx, w.options(option)...)
			cancel()
			require.NoError(t, err)
			require.NoError(t, w.poll(cfg, 20*time.Minute))
			assert.Equal(t, want, w.lastKey())
		}

		cfg, err := aws.LoadConfig(t.Context(), w.options(config.WithCredentialsProvider(awssdk.AnonymousCredentials{}))...)
		require.NoError(t, err)
		assert.Nil(t, sts.NewFromConfig(cfg).Options().Credentials, "anonymous stays so")

		bad := func(*config.LoadOptions) error { return errors.New("a bad option") }
		_, err = aws.LoadConfig(t.Context(), bad)
		require.ErrorContains(t, err, "a bad option")
		cfg, _ = w.startOn(aws.Default(bad))
		requirePermanent(t, w.call(cfg), "a bad option")
	})
}

func TestCABundleServesEveryRenewal(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewTLSServer(w.Cloud)
	defer server.Close()
	w.setenv("AWS_ENDPOINT_URL", server.URL, "AWS_ENDPOINT_URL_STS", server.URL)
	w.roleProfile(w.Issue(0))
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	cfg, err := aws.LoadConfig(t.Context(), config.WithCustomCABundle(bytes.NewReader(bundle)))
	require.NoError(t, err)
	require.NoError(t, w.call(cfg))
	w.Expire()
	identity, err := aws.CallerIdentity(t.Context(), cfg)
	require.NoError(t, err)
	assert.Equal(t, "444455556666", identity.AccountID)
	assert.Contains(t, identity.ARN, "assumed-role/deploy/")
	assert.Len(t, w.Requests("AssumeRole"), 2)
}

func TestFromProviderGoesPastTheSDKsCache(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		var issued []time.Duration
		began := time.Now()
		cache := awssdk.NewCredentialsCache(awssdk.CredentialsProviderFunc(func(context.Context) (awssdk.Credentials, error) {
			issued = append(issued, time.Since(began))
			return w.Issue(time.Hour), nil
		}))
		cfg, renewer := w.startOn(aws.FromProvider(cache))
		require.NoError(t, w.poll(cfg, 90*time.Minute))
		require.NoError(t, renewer.Close())
		assert.Equal(t, []time.Duration{0, 40 * time.Minute, 80 * time.Minute}, issued)
	})
}

func TestFromProviderRefusesWhatCannotSign(t *testing.T) {
	empty := awssdk.CredentialsProviderFunc(func(context.Context) (awssdk.Credentials, error) {
		return awssdk.Credentials{AccessKeyID: "AKIAEXAMPLE"}, nil
	})
	for says, provider := range map[string]awssdk.CredentialsProvider{"is nil": nil, "no secret access key": empty} {
		_, err := aws.FromProvider(provider).Token(t.Context())
		requirePermanent(t, err, says)
	}
}

func TestKeysPrintWithoutTheirSecrets(t *testing.T) {
	keys := aws.Keys{AccessKeyID: "ASIAEXAMPLE", SecretAccessKey: marker, SessionToken: marker, AccountID: fakeaws.Account}
	holder := struct{ Keys aws.Keys }{keys}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %q %v %+v", keys, keys, keys, keys, keys, &keys, holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "keys", keys, "holder", holder)
	require.NoError(t, json.NewEncoder(&out).Encode(keys))
	assert.NotContains(t, out.String(), marker)
	assert.Contains(t, out.String(), "ASIAEXAMPLE")
}
