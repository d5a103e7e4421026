package google

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/compute/metadata"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/tokensource"
)

// metadataTransport uses no proxy. Its timeouts leave room for retries, which
// a pod needs in its first seconds.
var metadataTransport = &http.Transport{
	DialContext:           (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
	ResponseHeaderTimeout: 10 * time.Second,
	DisableKeepAlives:     true,
}

// hasMetadataServer asks anew each time, where metadata.OnGCE remembers a "no"
// for the life of the process. Tests replace it.
var hasMetadataServer = func(ctx context.Context) bool {
	return metadata.NewClient(&http.Client{Transport: metadataTransport}).OnGCEWithContext(ctx)
}

// fromMetadata makes the request itself, since the metadata package would retry
// beneath the Renewer and follow a redirect.
func (f *fetch) fromMetadata(ctx context.Context, want purpose) (tokensource.Token[string], error) {
	path, query := "token", url.Values{"scopes": {strings.Join(want.scopes, ",")}}
	if want.audience != "" {
		path, query = "identity", url.Values{"audience": {want.audience}, "format": {"full"}}
	}
	host := cmp.Or(adc.Trim(os.Getenv("GCE_METADATA_HOST")), "169.254.169.254")
	address := "http://" + host + "/computeMetadata/v1/instance/service-accounts/default/" + path + "?" + query.Encode()

	r, asked := &recorder{ctx: ctx, base: metadataTransport}, time.Now()
	if err := r.send(http.MethodGet, address, http.Header{"Metadata-Flavor": {"Google"}}, nil); err != nil {
		if f.worked && r.resp != nil && r.resp.StatusCode == http.StatusNotFound {
			err = r.refusal() // a running machine keeps its account, but GKE's server can mislay it
		}
		return tokensource.Token[string]{}, err
	}
	value, expiry := r.reply.AccessToken, time.Time{}
	if want.audience != "" {
		value = strings.TrimSpace(string(r.body))
	} else if lifetime, _ := date.Lifetime(r.reply.ExpiresIn.String(), asked); lifetime > 0 { // any other is unknown
		expiry = asked.Add(lifetime)
	}
	token, err := r.token(value, expiry)
	token.Hint = "check that this machine's service account is enabled"
	return token, err
}
