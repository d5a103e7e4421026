//go:build unix

package command_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

// BenchmarkTwoHundredClients has 200 SDK clients, each with a connection of its
// own and no cache, ask a real "serve" without a pause. One iteration lasts
// until all have seen the next keys, which takes 3 seconds.
func BenchmarkTwoHundredClients(b *testing.B) {
	cloud := fakeaws.New()
	cloud.SetLifetime(keyLife)
	sh := onFakeAWS(b, cloud)
	server := sh.start(credfresh(b), "serve", "--aws-role", "arn:aws:iam::"+fakeaws.Account+":role/deploy", "--oidc-command", "cat "+sh.write("jwt", "an-oidc-token-0123456789"))
	server.await("AWS_EC2_METADATA_DISABLED")
	variable := func(name string) string {
		_, rest, _ := strings.Cut(server.output(), name+"=")
		return strings.Fields(rest)[0]
	}
	clients := make([]*endpointcreds.Provider, 200)
	for i := range clients {
		clients[i] = endpointcreds.New(variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"), func(o *endpointcreds.Options) {
			o.AuthorizationToken = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")
			o.HTTPClient, o.Retryer = &http.Client{Transport: &http.Transport{}}, awssdk.NopRetryer{}
		})
	}

	var (
		mu    sync.Mutex
		seen  = map[string]bool{}
		waits []time.Duration
	)
	ask := func(client *endpointcreds.Provider) (keyID string, ok bool) {
		began := time.Now()
		keys, err := client.Retrieve(b.Context())
		took := time.Since(began)
		mu.Lock()
		defer mu.Unlock()
		seen[keys.AccessKeyID], waits = true, append(waits, took)
		return keys.AccessKeyID, assert.NoError(b, err)
	}
	for b.Loop() {
		old, _ := ask(clients[0])
		var crowd sync.WaitGroup
		for _, client := range clients {
			crowd.Go(func() {
				for keyID, ok := old, true; ok && keyID == old; {
					keyID, ok = ask(client)
				}
			})
		}
		crowd.Wait()
	}
	require.NoError(b, server.cmd.Process.Signal(syscall.SIGTERM))
	server.finish(0)

	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(cloud.Requests("AssumeRoleWithWebIdentity"))-1)/float64(len(seen)-1), "fetches/renewal")
	b.ReportMetric(float64(len(waits))/b.Elapsed().Seconds(), "requests/s")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
}
