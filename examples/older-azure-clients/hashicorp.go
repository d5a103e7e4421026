package older

import (
	"io"
	"net/http"
	"strings"

	"github.com/hashicorp/go-azure-sdk/sdk/client"

	"github.com/credfresh/credfresh/tokensource"
)

// UseWithHashiCorp makes a hashicorp/go-azure-sdk client send renewer's tokens.
func UseWithHashiCorp(c *client.Client, renewer *tokensource.Renewer[string]) {
	c.Authorizer, c.AuthorizeRequest = nil, nil
	c.Transport = stopOnFatal{rewindable{&tokensource.Transport{Renewer: renewer, Base: c.Transport}}}
}

// stopOnFatal reports a login that has ended as a 401. The SDK would retry an
// error until its context's deadline, which may be hours away.
type stopOnFatal struct{ next http.RoundTripper }

func (t stopOnFatal) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if !tokensource.IsFatal(err) {
		return resp, err
	}
	return &http.Response{
		StatusCode: http.StatusUnauthorized,
		Header:     http.Header{},
		Body:       io.NopCloser(strings.NewReader(err.Error())),
		Request:    req,
	}, nil
}
