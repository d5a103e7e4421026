// Package kubernetes shows how client-go takes a Renewer's tokens, such as those
// of aws.EKSToken. Copy what you need.
package kubernetes

import (
	"context"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/credfresh/credfresh/tokensource"
)

// UseTokens makes the clients that are built from config send the tokens, and
// replay a request that gets a 401.
func UseTokens(config *rest.Config, tokens *tokensource.Renewer[string]) {
	config.BearerToken, config.BearerTokenFile, config.ExecProvider, config.AuthProvider = "", "", nil, nil
	config.Wrap(func(base http.RoundTripper) http.RoundTripper {
		return &tokensource.Transport{Renewer: tokens, Base: base}
	})
}

// Run runs informer until ctx ends or the tokens are about to, and returns which.
// Left alone, an informer would retry for ever behind a stale cache.
func Run(ctx context.Context, informer cache.SharedInformer, tokens *tokensource.Renewer[string], margin time.Duration) error {
	job, cancel := tokens.WindDown(ctx, margin)
	defer cancel()
	informer.RunWithContext(job)
	return context.Cause(job)
}
