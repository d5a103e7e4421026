package awschain_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

// listQueues uses sqs v1.37.3, which go.mod holds in place with a replace.
func listQueues(w *world, cfg awssdk.Config) error {
	_, err := sqs.NewFromConfig(cfg).ListQueues(w.t.Context(), nil, func(o *sqs.Options) {
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			for _, id := range stack.Finalize.List() {
				require.NotEqual(w.t, "Retry", id, "this SQS is too new: it gets its keys inside the retry loop")
				if id == "GetIdentity" {
					break
				}
			}
			return nil
		})
	})
	return err
}

func TestServicesFaultThatTheSDKOutlastsIsOutlasted(t *testing.T) {
	var n tally
	for action, first := range map[string]job{"GetCallerIdentity": nil, "ListQueues": listQueues} {
		for _, source := range []string{"credentials file", "AssumeRole"} {
			eachFault(action, func(name string, fail func(*world)) {
				sdk, ours := onBoth(t, func(w *world) { sources[source](w, "default"); fail(w) }, first)
				n.compare(t, source+", "+name, sdk, ours)
			})
		}
	}
	n.check(t)
}

func TestOldServiceModuleGetsTheReplayTheGraceAndTheTypedError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		sources["ContainerCredentials"](w, "")
		cfg := w.Config()
		cfg.BaseEndpoint = awssdk.String(fakeaws.Endpoint + "/prefix")
		var paths []string
		cfg.HTTPClient = smithyhttp.ClientDoFunc(func(req *http.Request) (*http.Response, error) {
			paths = append(paths, req.URL.Path)
			return w.Do(req)
		})
		renewer := tokensource.New(aws.Default(w.options...), tokensource.WithGrace(10*time.Minute))
		defer renewer.Close()
		aws.Configure(&cfg, renewer)
		require.NoError(t, listQueues(w, cfg))
		w.Expire()
		require.NoError(t, listQueues(w, cfg))
		assert.Equal(t, []string{"/prefix", "/prefix", "/prefix"}, paths, "the replay is the same request")

		w.EndLogin()
		w.Expire()
		time.AfterFunc(3*time.Minute, w.Login)
		require.NoError(t, listQueues(w, cfg))

		w.EndLogin()
		w.Expire()
		assert.True(t, tokensource.NeedsLogin(listQueues(w, cfg)))
		time.Sleep(2 * time.Hour)
		assert.True(t, tokensource.NeedsLogin(listQueues(w, cfg)), "with no keys to sign with")
	})
}
