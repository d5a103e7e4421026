// Package googlesdk_test runs Google's own clients against a fake on loopback.
package googlesdk_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	longrunning "cloud.google.com/go/longrunning/autogen"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/storage"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
)

const lifetime = 3 * time.Second

func TestMain(m *testing.M) {
	fakegoogle.Isolate()
	m.Run()
}

// A caller makes one call, and returns who made it and for which quota project.
type caller func(context.Context) (string, error)

// liveAndEnd takes a client through three lifetimes, a revocation and the end of its login.
func liveAndEnd(t *testing.T, connect func(*fakegoogle.Cloud, *google.Credential) caller) {
	cloud := fakegoogle.New(lifetime).Listen(t)
	path := cloud.User("ann").With("quota_project_id", "billed").Save(t)
	credential, err := google.NewCredential(google.Config{CredentialsFile: path})
	require.NoError(t, err)
	defer credential.Close()
	call := connect(cloud, credential)
	works := func() {
		who, err := call(t.Context())
		require.NoError(t, err)
		require.Equal(t, "ann billed", who)
	}

	works()
	for end := time.Now().Add(3 * lifetime); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		works()
	}
	assert.Greater(t, len(cloud.Requests()), 2)

	// A renewal may slip in between, and then no revoked token is sent.
	for before := cloud.Refusals(); cloud.Refusals() == before; {
		cloud.RevokeTokens()
		works()
	}

	cloud.EndLogins()
	time.Sleep(lifetime)
	_, err = call(t.Context())
	require.ErrorAs(t, err, new(*tokensource.ExpiredTokenError))
	assert.True(t, tokensource.NeedsLogin(err))
	assert.ErrorContains(t, err, "gcloud auth application-default login")
	assert.NotContains(t, err.Error(), fakegoogle.Marker)
}

func TestTheStorageClientOutlivesItsTokensAndStopsWithItsLogin(t *testing.T) {
	t.Parallel()
	liveAndEnd(t, func(cloud *fakegoogle.Cloud, credential *google.Credential) caller {
		client, err := newStorageClient(t.Context(), credential, option.WithEndpoint(cloud.URL+"/storage/v1/"))
		require.NoError(t, err)
		t.Cleanup(func() { client.Close() })
		return func(ctx context.Context) (string, error) {
			bucket, err := client.Bucket("reports").Attrs(ctx)
			if err != nil {
				return "", err
			}
			return bucket.Labels["caller"] + " " + bucket.Labels["quota"], nil
		}
	})
}

// The client's multipart body is a stream, so only its GetBody allows the replay.
func TestAnUploadIsReplayedWholeAfterARevocation(t *testing.T) {
	t.Parallel()
	cloud := fakegoogle.New(time.Hour).Listen(t)
	credential, err := google.NewCredential(google.Config{CredentialsJSON: cloud.User("ann").JSON()})
	require.NoError(t, err)
	defer credential.Close()
	client, err := newStorageClient(t.Context(), credential, option.WithEndpoint(cloud.URL+"/storage/v1/"))
	require.NoError(t, err)
	defer client.Close()
	_, err = credential.Renewer().Token(t.Context())
	require.NoError(t, err)

	cloud.RevokeTokens()
	content := strings.Repeat("a line\n", 10_000)
	w := client.Bucket("reports").Object("today").NewWriter(t.Context())
	_, err = w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	assert.EqualValues(t, len(content), w.Attrs().Size)
	assert.Equal(t, 1, cloud.Refusals())
}

// A resumable upload has a retry loop of its own for each chunk.
func TestAChunkedUploadOutlivesARevocationAndStopsWithItsLogin(t *testing.T) {
	t.Parallel()
	const chunk = 256 << 10
	cloud := fakegoogle.New(time.Hour).Listen(t)
	var received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		size, _ := io.Copy(io.Discard, req.Body) // a broken chunk shows in the total
		if _, live := cloud.Admit(req.Header.Get("Authorization")); !live {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Location", "http://"+req.Host+"/session")
		if req.URL.Path != "/session" {
			return
		}
		switch received.Add(size) {
		case chunk:
			cloud.RevokeTokens()
		case 3 * chunk:
			cloud.EndLogins()
			cloud.RevokeTokens()
		}
		w.Header().Set("X-Http-Status-Code-Override", "308") // send the next chunk
	}))
	defer server.Close()
	credential, err := google.NewCredential(google.Config{CredentialsJSON: cloud.User("ann").JSON()})
	require.NoError(t, err)
	defer credential.Close()
	client, err := newStorageClient(t.Context(), credential, option.WithEndpoint(server.URL+"/storage/v1/"))
	require.NoError(t, err)
	defer client.Close()

	w := client.Bucket("reports").Object("today").Retryer(storage.WithPolicy(storage.RetryAlways)).NewWriter(t.Context())
	w.ChunkSize = chunk
	_, err = w.Write(make([]byte, 5*chunk))
	err = errors.Join(err, w.Close())
	assert.True(t, tokensource.NeedsLogin(err), "%v", err)
	assert.EqualValues(t, 3*chunk, received.Load())
	assert.Equal(t, 2, cloud.Refusals())
}

type operations struct {
	longrunningpb.UnimplementedOperationsServer
	cloud *fakegoogle.Cloud
}

func (o operations) GetOperation(ctx context.Context, _ *longrunningpb.GetOperationRequest) (*longrunningpb.Operation, error) {
	header := func(name string) string { return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",") }
	grant, live := o.cloud.Admit(header("authorization"))
	if !live {
		return nil, status.Error(codes.Unauthenticated, fakegoogle.Unauthenticated)
	}
	return &longrunningpb.Operation{Name: grant.Principal + " " + header("x-goog-user-project")}, nil
}

// serveOperations returns the options that lead a client to a gRPC server over TLS.
func serveOperations(t *testing.T, cloud *fakegoogle.Cloud) []option.ClientOption {
	certified := httptest.NewTLSServer(nil) // only for its certificate
	defer certified.Close()
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&certified.TLS.Certificates[0])))
	longrunningpb.RegisterOperationsServer(server, operations{cloud: cloud})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	t.Cleanup(server.Stop)

	trust := credentials.NewTLS(&tls.Config{RootCAs: certified.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs})
	return []option.ClientOption{option.WithEndpoint(listener.Addr().String()), option.WithGRPCDialOption(grpc.WithTransportCredentials(trust))}
}

func TestAGRPCClientOutlivesItsTokensAndStopsWithItsLogin(t *testing.T) {
	t.Parallel()
	liveAndEnd(t, func(cloud *fakegoogle.Cloud, credential *google.Credential) caller {
		client, err := longrunning.NewOperationsClient(t.Context(), append(grpcOptions(credential), serveOperations(t, cloud)...)...)
		require.NoError(t, err)
		t.Cleanup(func() { client.Close() })
		return func(ctx context.Context) (string, error) {
			ctx = metadata.AppendToOutgoingContext(ctx, "x-goog-user-project", credential.QuotaProject())
			operation, err := client.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: "operations/1"})
			return operation.GetName(), err
		}
	})
}

func newStorageClient(ctx context.Context, credential *google.Credential, endpoint option.ClientOption) (*storage.Client, error) {
	return storage.NewClient(ctx, option.WithHTTPClient(credential.Client()), endpoint)
}

func grpcOptions(credential *google.Credential) []option.ClientOption {
	options := []option.ClientOption{option.WithoutAuthentication()}
	for _, dial := range grpcauth.DialOptions(credential.Renewer()) {
		options = append(options, option.WithGRPCDialOption(dial))
	}
	return options
}
