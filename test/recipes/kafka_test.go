package recipes

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// acceptBearerTokens gives kfake the OAUTHBEARER mechanism, with sessions of 2 seconds.
func acceptBearerTokens(cluster *kfake.Cluster, accept func(token string) bool) {
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return req.ResponseKind(), nil, true
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		resp.SessionLifetimeMillis = 2000
		_, token, _ := strings.Cut(string(req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes), "auth=Bearer ")
		if !accept(strings.Trim(token, "\x01")) {
			resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return resp, nil, true
	})
}

func TestKafkaConsumerOutlastsItsTokensAndStopsWhenTheLoginEnds(t *testing.T) {
	t.Parallel()
	const life, records = 3 * time.Second, 20
	issuer := tokentest.NewIssuer(tokentest.Script{Lifetime: life})
	api := tokentest.NewAPI(issuer)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "jobs"))
	require.NoError(t, err)
	defer cluster.Close()
	acceptBearerTokens(cluster, func(token string) bool {
		return token == "producer" || api.Call(t.Context(), tokensource.Token[string]{Value: token}) == nil
	})
	brokers := kgo.SeedBrokers(cluster.ListenAddrs()...)
	producer, err := kgo.NewClient(brokers, kgo.DefaultProduceTopic("jobs"), kgo.SASL(oauth.Auth{Token: "producer"}.AsMechanism()))
	require.NoError(t, err)
	defer producer.Close()

	var producing sync.WaitGroup
	defer producing.Wait()
	producing.Go(func() {
		for range records {
			assert.NoError(t, producer.ProduceSync(t.Context(), kgo.StringRecord("job")).FirstErr())
			time.Sleep(3 * life / records)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	consumed := 0
	err = consume(ctx, renew(t, issuer), func(*kgo.Record) {
		if consumed++; consumed == records {
			issuer.LogOut()
		}
	}, brokers, kgo.ConsumeTopics("jobs"), kgo.FetchMaxWait(100*time.Millisecond))

	assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
	assert.Equal(t, records, consumed)
	assert.Zero(t, api.Refusals())
	assert.Greater(t, api.Requests(), 3, "authentications")
}
