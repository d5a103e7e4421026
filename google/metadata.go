package google

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/compute/metadata"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/issuer"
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

// askMetadata makes the request itself, since the metadata package would retry
// beneath the Renewer and follow a redirect.
func askMetadata(ctx context.Context, path string) (*issuer.Reply, error) {
	host := cmp.Or(input.Trim(os.Getenv("GCE_METADATA_HOST")), "169.254.169.254")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+"/computeMetadata/v1/"+path, nil)
	if err != nil {
		return nil, tokensource.Permanent(err)
	}
	req.Header.Set("Metadata-Flavor", "Google")
	return issuer.Client{HTTP: &http.Client{Transport: metadataTransport}, AllowHTTP: true, Name: host}.Do(req)
}

func (f *fetch) fromMetadata(ctx context.Context, want tokenKind) (token tokensource.Token[string], err error) {
	path, query := "token", url.Values{"scopes": {strings.Join(want.scopes, ",")}}
	if want.audience != "" {
		path, query = "identity", url.Values{"audience": {want.audience}, "format": {"full"}}
	}
	asked := time.Now()
	reply, err := askMetadata(ctx, "instance/service-accounts/default/"+path+"?"+query.Encode())
	if err != nil {
		return token, err
	}
	if reply.Status == http.StatusNotFound && reply.Header.Get("Metadata-Flavor") == "Google" {
		failure := reply.Failure()
		failure.Reason = "this machine has no service account"
		if f.worked { // a running machine keeps its account, but GKE's server can mislay it
			return token, failure
		}
		return token, failure.Mark(issuer.Machine, "")
	}
	value, expiry := reply.Field("access_token"), time.Time{}
	if want.audience != "" {
		value = string(reply.Body)
	} else if lifetime, _ := date.Lifetime(reply.Field("expires_in"), asked); lifetime > 0 { // any other is unknown
		expiry = asked.Add(lifetime)
	}
	if token, err = tokenIn(reply, value, expiry); err == nil && !f.worked {
		f.universe, err = machineUniverse(ctx)
	}
	token.Hint = "check that this machine's service account is enabled"
	return token, err
}

var domainName = regexp.MustCompile(`^[a-z\d-]+(?:\.[a-z\d-]+)+$`)

// machineUniverse returns the domain of the cloud that this machine is in. In
// Google's public cloud, and in emulators, the server may not know the question.
func machineUniverse(ctx context.Context) (string, error) {
	reply, err := askMetadata(ctx, "universe/universe-domain")
	switch {
	case err != nil:
		return "", err
	case reply.OK() && domainName.Match(reply.Body):
		return string(reply.Body), nil
	case reply.Status == http.StatusTooManyRequests, reply.Status >= http.StatusInternalServerError && reply.Status != http.StatusNotImplemented:
		return "", reply.Unusable("no universe")
	default:
		return adc.DefaultUniverse, nil
	}
}
