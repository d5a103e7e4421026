package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

func TestDemonstrationOutlivesItsKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), nil, &out))
		assert.Regexp(t, `the copy is whole: it took [4-9] sets of keys, and 0 requests were refused`, out.String())
	})
}

func TestCopyKeepsAnySizeAndAnyKeyAndCleansUp(t *testing.T) {
	cloud := fakeaws.New()
	cfg := cloud.Config()
	cfg.Credentials = credentials.StaticCredentialsProvider{Value: cloud.Issue(0)}
	c := copier{s3.NewFromConfig(cfg), 4, io.Discard}
	to, ok := parseObject("s3://to/a b/100%?#")
	require.True(t, ok)
	for _, data := range []string{"", "abc", "abcd", "abcdefghi"} {
		cloud.PutObject("from", "key", []byte(data))
		require.NoError(t, c.copy(t.Context(), object{"from", "key"}, to))
		assert.Equal(t, data, string(cloud.Object("to", "a b/100%?#")))
	}

	cloud.Fail("UploadPart", fakeaws.Fault{Status: 403, Code: "AccessDenied"})
	require.ErrorContains(t, c.copy(t.Context(), object{"from", "key"}, to), "AccessDenied")
	assert.Len(t, cloud.Requests("AbortMultipartUpload"), 1)
}

func TestKeysExpiredFromTheStartEndTheLogin(t *testing.T) {
	cloud := fakeaws.New()
	server, keys := cloud.Listen(), cloud.Issue(-time.Minute)
	defer server.Close()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY": keys.SecretAccessKey, "AWS_SESSION_TOKEN": keys.SessionToken,
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": fakeaws.Region, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	assert.ErrorIs(t, run(t.Context(), []string{"s3://from/key", "s3://to/key"}, io.Discard), tokensource.ErrExpiredToken)
}

func TestBadArguments(t *testing.T) {
	for _, args := range [][]string{{"-h"}, {"s3://a/b", "c/d"}, {"s3://a", "s3://c/d"}} {
		assert.ErrorIs(t, run(t.Context(), args, io.Discard), errUsage)
	}
}
