package minioserver_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/test/interop/minioserver"
	"github.com/credfresh/credfresh/tokensource"
)

var bucket = awssdk.String(minioserver.Bucket)

type loopbackOnly struct{}

func (loopbackOnly) Do(req *http.Request) (*http.Response, error) {
	if req.URL.Hostname() != "127.0.0.1" {
		return nil, tokensource.Permanent(fmt.Errorf("the test would leave loopback for %s", req.URL.Host))
	}
	return http.DefaultTransport.RoundTrip(req)
}

// load returns a configuration from env alone. It has no retries, so that
// nothing hides a failed call.
func load(t *testing.T, env ...string) awssdk.Config {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	cfg, err := aws.LoadConfig(t.Context(), config.WithRetryMaxAttempts(1), config.WithHTTPClient(loopbackOnly{}))
	require.NoError(t, err)
	return cfg
}

func TestUploadAndPollOutliveTheirKeysAndEndWithTheLogin(t *testing.T) {
	const life = 5 * time.Second
	server := minioserver.Start(t)
	cfg := load(t, server.WebIdentityEnv(t, life)...)
	client, key := s3.NewFromConfig(cfg), awssdk.String("large")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()

	polled := make(chan error, 1)
	go func() {
		for ; ; time.Sleep(100 * time.Millisecond) {
			if _, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: bucket}); err != nil {
				polled <- err
				return
			}
		}
	}()

	upload, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})
	require.NoError(t, err)
	var parts []types.CompletedPart
	sent, part, seen := sha256.New(), make([]byte, 5<<20), map[string]bool{}
	for number := range int32(4) {
		keys, err := cfg.Credentials.Retrieve(ctx)
		require.NoError(t, err)
		seen[keys.AccessKeyID] = true
		_, _ = rand.Read(part)
		sent.Write(part)
		out, err := client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: bucket, Key: key, UploadId: upload.UploadId, PartNumber: new(number + 1), Body: bytes.NewReader(part),
		})
		require.NoError(t, err)
		parts = append(parts, types.CompletedPart{ETag: out.ETag, PartNumber: new(number + 1)})
		if number < 3 {
			time.Sleep(time.Until(keys.Expires))
		}
	}
	_, err = client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: bucket, Key: key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	require.NoError(t, err)
	assert.Len(t, seen, 4, "each part had keys of its own")
	select {
	case err := <-polled:
		require.NoError(t, err, "the poll")
	default:
	}

	object, err := server.Root.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key})
	require.NoError(t, err)
	defer object.Body.Close()
	stored := sha256.New()
	_, err = io.Copy(stored, object.Body)
	require.NoError(t, err)
	assert.Equal(t, sent.Sum(nil), stored.Sum(nil))

	server.Issuer.Stop()
	err = <-polled
	t.Log(err)
	require.ErrorIs(t, err, tokensource.ErrExpiredToken)
	_, err = client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})
	expired, ok := errors.AsType[*tokensource.ExpiredTokenError](err)
	require.True(t, ok, "%v", err)
	assert.Contains(t, expired.Hint, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"))
}

// MinIO checks signatures, which the fake does not, so this shows that a replay is signed anew.
func TestRefusalIsReplayedWithTheKeysOfARenewedFile(t *testing.T) {
	server, path := minioserver.Start(t), filepath.Join(t.TempDir(), "credentials")
	write := func(keys awssdk.Credentials) {
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n",
			keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken), 0o600))
	}
	old := server.Keys(t, 2*time.Second)
	write(old)
	start := func() *s3.Client {
		cfg := load(t, append(server.Env(), "AWS_SHARED_CREDENTIALS_FILE="+path)...)
		_, err := cfg.Credentials.Retrieve(t.Context())
		require.NoError(t, err)
		return s3.NewFromConfig(cfg)
	}
	putter, header, unlucky := start(), start(), start()
	time.Sleep(time.Until(old.Expires) + 1100*time.Millisecond)

	_, err := unlucky.ListBuckets(t.Context(), nil)
	said, ok := errors.AsType[smithy.APIError](err)
	require.True(t, ok, "%v", err)
	assert.Equal(t, "InvalidAccessKeyId", said.ErrorCode())
	assert.ErrorContains(t, err, path)
	assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
	_, err = unlucky.HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: bucket})
	assert.ErrorIs(t, err, tokensource.ErrExpiredToken)

	write(server.Keys(t, time.Minute))
	_, err = putter.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: awssdk.String("small"), Body: strings.NewReader("whole")})
	require.NoError(t, err)
	head, err := header.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: bucket, Key: awssdk.String("small")})
	require.NoError(t, err)
	assert.EqualValues(t, len("whole"), *head.ContentLength)
}
