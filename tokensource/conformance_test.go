package tokensource_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestTransportConforms(t *testing.T) {
	tokentest.RunConformance(t, tokentest.Adapter{
		Connect: func(_ *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			renewer := tokensource.New(issuer, opts...)
			client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer, Base: api}}
			return func(ctx context.Context) error { return get(ctx, client) }, renewer.Close
		},
	})
}

func TestGroupsMemberConforms(t *testing.T) {
	tokentest.RunConformance(t, tokentest.Adapter{
		Connect: func(_ *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			group := tokensource.NewGroup(func(int) tokensource.Source[string] { return issuer }, opts...)
			return func(ctx context.Context) error { return group.Renewer(1).Do(ctx, api.Call) }, group.Close
		},
	})
}

func get(ctx context.Context, client *http.Client) error { return issuertest.Get(client)(ctx) }
