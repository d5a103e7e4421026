package awssdk_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

// An instantClient answers at no cost, so that only the caller's side is timed.
type instantClient struct{}

func (instantClient) Do(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

// BenchmarkSignedCall alternates between the two clients, so that a busy
// machine slows both alike, and compares their median times.
func BenchmarkSignedCall(b *testing.B) {
	cloud := fakeaws.New()
	keys := credentials.StaticCredentialsProvider{Value: cloud.Issue(time.Hour)}
	plain := cloud.Config()
	plain.HTTPClient, plain.Credentials = instantClient{}, awssdk.NewCredentialsCache(keys)
	ours := plain.Copy()
	aws.Configure(&ours, tokensource.New(aws.FromProvider(keys)))

	clients := [2]*dynamodb.Client{dynamodb.NewFromConfig(plain), dynamodb.NewFromConfig(ours)}
	var times [2][]time.Duration
	for b.Loop() {
		for i, client := range clients {
			began := time.Now()
			_, err := client.ListTables(b.Context(), nil)
			times[i] = append(times[i], time.Since(began))
			require.NoError(b, err)
		}
	}
	median := func(d []time.Duration) float64 { return float64(slices.Sorted(slices.Values(d))[len(d)/2]) }
	b.ReportMetric(median(times[0]), "sdk-ns")
	b.ReportMetric(median(times[1])/median(times[0]), "ours/sdk")
}
