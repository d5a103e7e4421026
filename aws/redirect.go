package aws

import (
	"errors"
	"net/http"
	"net/url"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

var errRedirected = errors.New("the issuer answered with a redirect, which a request for keys does not follow")

// withoutRedirects returns a copy of client, which may be nil, that sends no
// request for keys on to where a redirect points. The SDK's follows 307 and
// 308, with a token in the body or a header. A client of any other type than
// these two is returned as it is.
func withoutRedirects(client awssdk.HTTPClient) awssdk.HTTPClient {
	switch client := client.(type) {
	case nil:
		return withoutRedirects(awshttp.NewBuildableClient())
	case *http.Client:
		guarded := *client
		guarded.CheckRedirect = func(*http.Request, []*http.Request) error { return errRedirected }
		return &guarded
	case *awshttp.BuildableClient:
		// The SDK sets CA bundles and timeouts only on this type, which has no
		// CheckRedirect. But its transport asks for a proxy before it connects.
		return client.WithTransportOptions(func(transport *http.Transport) {
			proxy := transport.Proxy
			transport.Proxy = func(req *http.Request) (*url.URL, error) {
				switch {
				case req.Response != nil:
					return nil, errRedirected
				case proxy == nil:
					return nil, nil //nolint:nilnil // which means no proxy
				}
				return proxy(req)
			}
		})
	}
	return client
}
