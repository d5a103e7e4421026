// Package minioserver runs a real MinIO on loopback, with an identity provider
// for which it issues keys that last only seconds.
package minioserver

import (
	"crypto/rand"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

const (
	// Bucket exists, and is empty, when a Server starts.
	Bucket = "jobs"
	// Region is the one that a Server expects.
	Region = "us-east-1"
)

// A Server is a running MinIO.
type Server struct {
	URL     string     // of both S3 and STS
	RoleARN string     // the role, allowed to read and write, for the Issuer's tokens
	Issuer  *Issuer    // the identity provider
	Root    *s3.Client // has keys that never expire, for checking results

	addr, dir string
	process   *interop.Process
}

var roleARN = regexp.MustCompile(`arn:minio:iam:::role/[\w-]+`)

// Start starts a Server, which is stopped when the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	addr := interop.FreeAddr(tb)
	s := &Server{URL: "http://" + addr, Issuer: startIssuer(tb), addr: addr, dir: tb.TempDir()}
	s.run(tb)
	require.EventuallyWithT(tb, func(c *assert.CollectT) {
		_, err := s.Root.CreateBucket(tb.Context(), &s3.CreateBucketInput{Bucket: awssdk.String(Bucket)})
		require.NoError(c, err)
	}, time.Minute, 100*time.Millisecond)
	return s
}

// RevokeKeys ends all temporary keys. MinIO signs their session tokens with the
// root password, so this restarts it with another.
func (s *Server) RevokeKeys(tb testing.TB) {
	tb.Helper()
	s.process.Kill()
	s.run(tb)
}

func (s *Server) run(tb testing.TB) {
	tb.Helper()
	password := rand.Text()
	cmd := exec.Command(interop.Program(tb, "minio"), "server", "--address", s.addr, s.dir)
	cmd.Env = interop.Env(tb,
		"MINIO_ROOT_USER=root",
		"MINIO_ROOT_PASSWORD="+password,
		"MINIO_IDENTITY_OPENID_CONFIG_URL="+s.Issuer.url+"/.well-known/openid-configuration",
		"MINIO_IDENTITY_OPENID_CLIENT_ID="+clientID,
		"MINIO_IDENTITY_OPENID_ROLE_POLICY=readwrite",
	)
	s.process = interop.Start(tb, cmd)
	interop.WaitListening(tb, s.addr)

	s.Root = s3.NewFromConfig(s.Config(), func(o *s3.Options) {
		o.Credentials = credentials.NewStaticCredentialsProvider("root", password, "")
	})
	// MinIO listens before its storage and its identity service are ready.
	require.EventuallyWithT(tb, func(c *assert.CollectT) {
		s.RoleARN = roleARN.FindString(s.process.Output())
		require.NotEmpty(c, s.RoleARN, "the role's ARN in the log")
		_, err := s.exchange(tb, time.Minute)
		require.NoError(c, err)
	}, time.Minute, 100*time.Millisecond)
}

// Config returns a configuration for s, with no credentials.
func (s *Server) Config() awssdk.Config {
	return awssdk.Config{Region: Region, BaseEndpoint: &s.URL}
}

// Keys returns new keys that last for life, or up to a second more.
func (s *Server) Keys(tb testing.TB, life time.Duration) awssdk.Credentials {
	tb.Helper()
	keys, err := s.exchange(tb, life)
	require.NoError(tb, err)
	return keys
}

func (s *Server) exchange(tb testing.TB, life time.Duration) (awssdk.Credentials, error) {
	token, err := s.Issuer.Token(life)
	if err != nil {
		return awssdk.Credentials{}, err
	}
	out, err := sts.NewFromConfig(s.Config()).AssumeRoleWithWebIdentity(tb.Context(), &sts.AssumeRoleWithWebIdentityInput{
		RoleArn: &s.RoleARN, RoleSessionName: awssdk.String("test"), WebIdentityToken: &token,
	})
	if err != nil {
		return awssdk.Credentials{}, err
	}
	c := out.Credentials
	return awssdk.Credentials{
		AccessKeyID: *c.AccessKeyId, SecretAccessKey: *c.SecretAccessKey, SessionToken: *c.SessionToken,
		CanExpire: true, Expires: *c.Expiration,
	}, nil
}

// Env returns the variables that point an SDK or a tool at s and at no shared file.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL,
		"AWS_ENDPOINT_URL_STS=" + s.URL, // the Go SDK's chain ignores the general one, and would call AWS
		"AWS_REGION=" + Region,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// WebIdentityEnv returns the variables with which the SDK's default chain gets
// keys that last for life, until the Issuer stops.
func (s *Server) WebIdentityEnv(tb testing.TB, life time.Duration) []string {
	tb.Helper()
	return append(s.Env(), "AWS_ROLE_ARN="+s.RoleARN, "AWS_WEB_IDENTITY_TOKEN_FILE="+s.Issuer.TokenFile(tb, life))
}
