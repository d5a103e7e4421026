package authorizer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/client"
	"github.com/hashicorp/go-azure-sdk/sdk/odata"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

// Configure takes the place of c.SetAuthorizer(a). If a is an [*Authorizer], it
// also adds middleware for what an authorizer alone cannot do:
//
//   - A request whose token is refused is replayed with new tokens, as
//     [tokensource.Call.Report] describes. A response is judged by [azure.Refusal].
//   - The errors of c's Execute and of its pollers keep their types, where the SDK
//     would keep only their text. A generated method whose name ends in ThenPoll
//     still flattens them.
//
// Call it after adding your own middleware, which then sees each attempt once. A
// replay gets the SDK's usual retries, but not those of the request's own
// RetryFunc. A request that was redirected is not replayed.
func Configure(c client.BaseClient, a auth.Authorizer) {
	ours, ok := a.(*Authorizer)
	if !ok {
		c.SetAuthorizer(a)
		return
	}
	h := &hooks{ours, c}
	c.SetAuthorizer(h)
	c.AppendRequestMiddleware(h.beforeSend)
	c.AppendResponseMiddleware(h.afterResponse)
}

// hooks is one client's authorizer and middleware. They are called in turn for
// each request, and share an exchange through its context, under hooks as the key.
//
// They do not use the client's Transport, because older releases have none, and
// the SDK discards a transport's error or retries it until the deadline.
type hooks struct {
	*Authorizer
	client client.BaseClient
}

// An exchange is one request and its replays.
type exchange struct {
	original *http.Request // as it was before any middleware
	body     []byte

	call      tokensource.Call[string]
	auxiliary []tokensource.Token[string] // as last sent
	err       error                       // why there is no token, for beforeSend to return
	replaying bool
}

func (h *hooks) exchangeOf(req *http.Request) *exchange {
	if req == nil {
		return nil
	}
	e, _ := req.Context().Value(h).(*exchange)
	return e
}

// Token begins an exchange. The SDK flattens an authorizer's error but not a
// middleware's, so a failure to get a token is left for beforeSend.
func (h *hooks) Token(ctx context.Context, req *http.Request) (*oauth2.Token, error) {
	if req == nil || req.URL == nil { // somebody only wants a token
		return h.Authorizer.Token(ctx, req)
	}
	e := h.exchangeOf(req)
	if e == nil || !e.replaying {
		body, err := buffer(&req.Body)
		if err != nil {
			return nil, fmt.Errorf("reading the request's body: %w", err)
		}
		e = &exchange{body: body}
		*req = *req.WithContext(context.WithValue(req.Context(), h, e))
		e.original = req.Clone(req.Context())
		e.call, e.err = h.Renewer().Begin(ctx)
	}
	return bearer(e.call.Token()), nil
}

func (h *hooks) AuxiliaryTokens(ctx context.Context, req *http.Request) ([]*oauth2.Token, error) {
	e := h.exchangeOf(req)
	if e == nil {
		return h.Authorizer.AuxiliaryTokens(ctx, req)
	}
	if e.err == nil {
		e.auxiliary, e.err = h.auxiliaryLists(ctx)
	}
	return splitTokens(e.auxiliary), nil
}

func (h *hooks) beforeSend(req *http.Request) (*http.Request, error) {
	if e := h.exchangeOf(req); e != nil && e.err != nil {
		return nil, tokenError{e.err}
	}
	return req, nil
}

func (h *hooks) afterResponse(req *http.Request, resp *http.Response) (*http.Response, error) {
	e := h.exchangeOf(req)
	if e == nil || e.replaying {
		return resp, nil
	}
	for ctx := req.Context(); ; {
		var refusal error
		if redirected := resp.Request != nil && resp.Request.Response != nil; !redirected { // or the request itself was accepted
			refusal = azure.Refusal(resp)
		}
		again, err := e.call.Report(ctx, refusal)
		if again { // a refusal does not say which token it is about
			err = h.replaceAuxiliary(ctx, e.auxiliary)
		}
		if !again && (err == nil || !tokensource.IsFatal(err) && ctx.Err() == nil) {
			return resp, nil
		}
		_ = resp.Body.Close() // nobody will read it
		if err != nil {
			return nil, tokenError{err}
		}
		if resp, err = h.replay(e); err != nil {
			return nil, err
		}
	}
}

// replay sends e's request through the client again. Its status is left for the
// first Execute to judge.
func (h *hooks) replay(e *exchange) (*http.Response, error) {
	e.replaying = true
	defer func() { e.replaying = false }()

	req := e.original.Clone(e.original.Context())
	if e.body != nil {
		req.Body = io.NopCloser(bytes.NewReader(e.body))
	}
	resp, err := h.client.Execute(req.Context(), &client.Request{
		Client:          h.client,
		Request:         req,
		ValidStatusFunc: func(*http.Response, *odata.OData) bool { return true },
	})
	if err != nil {
		return nil, err
	}
	return resp.Response, nil
}

// buffer reads and closes a body, and puts back what it read. The SDK holds
// each request's body in memory too.
func buffer(body *io.ReadCloser) ([]byte, error) {
	if *body == nil || *body == http.NoBody {
		return nil, nil
	}
	data, err := io.ReadAll(*body)
	_ = (*body).Close() // it was only read
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

// A tokenError is its cause to [errors.Is] and [errors.As], except that it is no
// [*url.Error]. The SDK's pollers take any such for a dropped connection to the
// API, and report an internal error in its place.
type tokenError struct{ cause error }

func (e tokenError) Error() string        { return e.cause.Error() }
func (e tokenError) Is(target error) bool { return errors.Is(e.cause, target) }

func (e tokenError) As(target any) bool {
	_, hidden := target.(**url.Error)
	return !hidden && errors.As(e.cause, target)
}
