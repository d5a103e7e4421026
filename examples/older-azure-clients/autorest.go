package older

import (
	"net/http"

	"github.com/Azure/go-autorest/autorest"

	"github.com/credfresh/credfresh/tokensource"
)

// UseWithAutorest makes a go-autorest client send renewer's tokens. A nil base
// means [http.DefaultTransport].
func UseWithAutorest(client *autorest.Client, renewer *tokensource.Renewer[string], base http.RoundTripper) {
	sender := &http.Client{Transport: rewindable{&tokensource.Transport{Renewer: renewer, Base: base}}}
	client.Authorizer = autorest.NullAuthorizer{}
	client.Sender = autorest.SenderFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := sender.Do(req)
		if tokensource.IsFatal(err) {
			err = refreshError{err}
		}
		return resp, err
	})
}

// A refreshError is an adal.TokenRefreshError, the only kind of error that
// go-autorest does not retry.
type refreshError struct{ error }

func (refreshError) Response() *http.Response { return nil }
func (e refreshError) Unwrap() error          { return e.error }
