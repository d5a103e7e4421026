package kubernetes_test

import (
	"context"
	"log"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// This is the recipe of docs/connections.md. It needs a cloud, so it is compiled and not run.
func Example_eks() {
	var (
		ctx      = context.Background()
		config   = &rest.Config{Host: "https://abc123.gr7.eu-west-1.eks.amazonaws.com"}
		informer cache.SharedInformer // from a client that is built from config
	)

	keys := tokensource.New(aws.Default())
	tokens := tokensource.New(aws.EKSToken(keys, "eu-west-1", "prod"))
	config.Wrap(func(base http.RoundTripper) http.RoundTripper {
		return &tokensource.Transport{Renewer: tokens, Base: base}
	})

	job, cancel := tokens.WindDown(ctx, time.Minute)
	defer cancel()
	informer.RunWithContext(job)
	log.Print(context.Cause(job)) // an *ExpiredTokenError if the login ended
}
