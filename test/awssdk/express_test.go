package awssdk_test

import (
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

func TestS3Express(t *testing.T) {
	const bucket = "fast--use1-az4--x-s3"
	get := func(t *testing.T, r *rig) error {
		r.cfg.RetryMaxAttempts = 25
		r.PutObject(bucket, "key", []byte("data"))
		return errorOf(s3.NewFromConfig(r.cfg).GetObject(t.Context(), &s3.GetObjectInput{Bucket: awssdk.String(bucket), Key: awssdk.String("key")}))
	}
	expired := fakeaws.Fault{Status: 400, Code: "ExpiredToken"}
	run(t, "a refused CreateSession replaces our keys", func(t *testing.T, r *rig) {
		r.Fail("CreateSession", expired)
		require.NoError(t, get(t, r))
		sessions := r.Requests("CreateSession")
		require.Len(t, sessions, 2)
		assert.NotEqual(t, sessions[0].AccessKeyID, sessions[1].AccessKeyID)
	})
	run(t, "or ends in the typed error", func(t *testing.T, r *rig) {
		r.stuck = true
		r.Fail("CreateSession", expired, expired, expired)
		require.ErrorIs(t, get(t, r), tokensource.ErrExpiredToken)
		assert.Len(t, r.Requests(""), 1)
	})
	run(t, "as do keys that have run out", func(t *testing.T, r *rig) {
		r.stuck = true
		require.NoError(t, get(t, r))
		time.Sleep(2 * time.Hour)
		require.ErrorIs(t, get(t, r), tokensource.ErrExpiredToken)
	})
	run(t, "a refused session is no refusal of our keys", func(t *testing.T, r *rig) {
		r.stuck = true
		r.Fail("GetObject", expired)
		require.NoError(t, get(t, r), "the retryer deals with it")
		assert.Equal(t, 1, r.fetches)
	})
}
