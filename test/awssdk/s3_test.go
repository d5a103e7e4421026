package awssdk_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

func TestBodyIsSentWholeOrNotAtAll(t *testing.T) {
	data := strings.Repeat("0123456789", 20_000)
	started := strings.NewReader("skip" + data)
	_, _ = started.Seek(4, io.SeekStart)
	for name, c := range map[string]struct {
		body    io.Reader
		rewinds bool
	}{
		"seekable":          {strings.NewReader(data), true},
		"seekable, started": {started, true},
		"buffer":            {bytes.NewBufferString(data), false},
		"stream":            {io.MultiReader(strings.NewReader(data)), false},
	} {
		run(t, name, func(t *testing.T, r *rig) {
			r.cfg.RetryMaxAttempts = 25
			require.NoError(t, errorOf(aws.CallerIdentity(t.Context(), r.cfg)))
			r.Expire()
			_, err := s3.NewFromConfig(r.cfg).PutObject(t.Context(), &s3.PutObjectInput{
				Bucket: awssdk.String("bucket"), Key: awssdk.String("key"), Body: c.body, ContentLength: awssdk.Int64(int64(len(data))),
			})
			assert.Equal(t, 2, r.fetches, "the keys are replaced either way")
			if c.rewinds {
				require.NoError(t, err)
				assert.True(t, data == string(r.Object("bucket", "key")), "the object is whole")
				return
			}
			require.ErrorContains(t, err, "cannot be sent again")
			assert.False(t, tokensource.IsFatal(err))
			assert.Len(t, r.Requests("PutObject"), 1)
		})
	}
}

func TestPresignedURLGetsKeysThatOutlastItOrAWarning(t *testing.T) {
	run(t, "GetObject", func(t *testing.T, r *rig) {
		var warnings []string
		r.cfg.Logger = logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		})
		presign := func(d time.Duration) string {
			out, err := s3.NewPresignClient(s3.NewFromConfig(r.cfg)).PresignGetObject(t.Context(),
				&s3.GetObjectInput{Bucket: awssdk.String("bucket"), Key: awssdk.String("key")}, s3.WithPresignExpires(d))
			require.NoError(t, err)
			return out.URL
		}
		require.NoError(t, errorOf(aws.CallerIdentity(t.Context(), r.cfg)))
		first := r.Requests("")[0].AccessKeyID
		time.Sleep(30 * time.Minute)
		assert.Contains(t, presign(15*time.Minute), first)
		assert.NotContains(t, presign(45*time.Minute), first)
		assert.Empty(t, warnings)

		presign(24 * time.Hour)
		presign(24 * time.Hour)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
		assert.Equal(t, 2, r.fetches)
	})
}
