package minioserver_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

// A bucketClient is an S3 client made of net/http and [aws.Transport].
type bucketClient struct {
	*http.Client
	server  *minioserver.Server
	renewer *tokensource.Renewer[aws.Keys]

	fetches, refusals atomic.Int32
}

func newBucketClient(t *testing.T, life time.Duration) *bucketClient {
	c := &bucketClient{server: minioserver.Start(t)}
	source := aws.WebIdentity(c.server.Config(), c.server.RoleARN, oidc.File(c.server.Issuer.TokenFile(t, life)))
	c.renewer = tokensource.New(source, tokensource.WithObserver(func(e tokensource.Event) {
		if e.Kind == tokensource.EventRenewed {
			c.fetches.Add(1)
		}
	}))
	t.Cleanup(func() { assert.NoError(t, c.renewer.Close()) })
	c.Client = &http.Client{Transport: &aws.Transport{Renewer: c.renewer, Service: "s3", Region: minioserver.Region, Base: c}}
	return c
}

// RoundTrip counts MinIO's refusals.
func (c *bucketClient) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil && resp.StatusCode != http.StatusOK {
		c.refusals.Add(1)
	}
	return resp, err
}

// do copies the response's body to out.
func (c *bucketClient) do(ctx context.Context, method, key string, body io.Reader, length int64, out io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, method, c.server.URL+(&url.URL{Path: "/" + minioserver.Bucket + "/" + key}).EscapedPath(), body)
	if err != nil {
		return err
	}
	req.ContentLength = length
	resp, err := c.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("%s %q: %s: %s", method, key, resp.Status, text)
	}
	_, err = io.Copy(out, resp.Body)
	return err
}

// revokeKeysInUse returns when the Renewer holds revoked keys that are not yet due for renewal.
func (c *bucketClient) revokeKeysInUse(t *testing.T) {
	before := c.fetches.Load()
	require.Eventually(t, func() bool {
		_, err := c.renewer.Token(t.Context())
		return err == nil && c.fetches.Load() > before
	}, time.Minute, 20*time.Millisecond)
	oldEnough := time.After(5200 * time.Millisecond) // the refusal of newer keys is taken for a service that has not heard of them
	c.server.RevokeKeys(t)
	<-oldEnough
}

func TestTransportLosesNoOddKeyOverThreeLifetimesAndARevocation(t *testing.T) {
	const life = 14 * time.Second
	c := newBucketClient(t, life)
	keys := []string{"plain", "a b+c=d", "50%;x&y", "über/日本語 😀", "a:b@c,d$", "what?#", "(it's)*!~", `"quoted" [1] {2} <3>`, "%2F"}
	var turn atomic.Int32
	failures := interop.Work(t, 3*life, func() {
		c.revokeKeysInUse(t)
	}, func(ctx context.Context) error {
		key := keys[int(turn.Add(1))%len(keys)]
		var got strings.Builder
		if err := c.do(ctx, http.MethodPut, key, io.MultiReader(strings.NewReader(key)), 0, io.Discard); err != nil {
			return err
		}
		err := c.do(ctx, http.MethodGet, key, nil, 0, &got)
		assert.Equal(t, key, got.String())
		return err
	})
	assert.Empty(t, failures)
	assert.GreaterOrEqual(t, c.fetches.Load(), int32(4))
	assert.Positive(t, c.refusals.Load(), "the revocation was felt")

	listed, err := c.server.Root.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: bucket})
	require.NoError(t, err)
	var stored []string
	for _, object := range listed.Contents {
		stored = append(stored, *object.Key)
	}
	assert.ElementsMatch(t, keys, stored, "as the SDK's client sees them")
}

func TestTransportStreamsAGibibyteInFlatMemory(t *testing.T) {
	const size = 1 << 30
	c := newBucketClient(t, time.Minute)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)

	sent, received := crc32.NewIEEE(), crc32.NewIEEE()
	require.NoError(t, c.do(t.Context(), http.MethodPut, "large", io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent), size, io.Discard))
	require.NoError(t, c.do(t.Context(), http.MethodGet, "large", nil, 0, received))
	assert.Equal(t, sent.Sum32(), received.Sum32())

	runtime.ReadMemStats(&after)
	t.Logf("%d KiB were allocated in all", (after.TotalAlloc-before.TotalAlloc)>>10)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20))
}

func TestTransportGivesATypedErrorWhenKeysRunOutInTheirFile(t *testing.T) {
	server, path := minioserver.Start(t), filepath.Join(t.TempDir(), "credentials")
	keys := server.Keys(t, 2*time.Second)
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\nexpiration=%s\n",
		keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, keys.Expires.Format(time.RFC3339)), 0o600))
	load(t, append(server.Env(), "AWS_SHARED_CREDENTIALS_FILE="+path)...)
	time.Sleep(time.Until(keys.Expires) + 1100*time.Millisecond)

	c := &bucketClient{server: server, renewer: tokensource.New(aws.Default())}
	c.Client = &http.Client{Transport: &aws.Transport{Renewer: c.renewer, Service: "s3", Region: minioserver.Region}}
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodGet} {
		err := c.do(t.Context(), method, "any", nil, 0, io.Discard)
		assert.ErrorIs(t, err, tokensource.ErrExpiredToken, method)
		assert.ErrorContains(t, err, path)
	}
}
