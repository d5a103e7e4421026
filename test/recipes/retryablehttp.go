package recipes

import (
	"context"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/credfresh/credfresh/tokensource"
)

func retryingClient(r *tokensource.Renewer[string]) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.HTTPClient.Transport = &tokensource.Transport{Renewer: r, Base: client.HTTPClient.Transport}
	client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if tokensource.IsFatal(err) {
			return false, err
		}
		return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	}
	return client
}
