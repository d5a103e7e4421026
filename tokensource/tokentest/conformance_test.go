package tokentest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

type renewer = tokensource.Renewer[string]

// adapterOf makes an Adapter of one way to make a request.
func adapterOf(request func(context.Context, *renewer, *API) error) Adapter {
	return Adapter{Connect: func(_ *testing.T, issuer *Issuer, api *API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
		r := tokensource.New(issuer, opts...)
		return func(ctx context.Context) error { return request(ctx, r, api) }, r.Close
	}}
}

func do(ctx context.Context, r *renewer, api *API) error { return r.Do(ctx, api.Call) }

func TestSoundAdapterConforms(t *testing.T) { RunConformance(t, adapterOf(do)) }

func TestEachScenarioCatchesABrokenAdapter(t *testing.T) {
	with := func(opt tokensource.Option) Adapter {
		return Adapter{Connect: func(t *testing.T, issuer *Issuer, api *API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			return adapterOf(do).Connect(t, issuer, api, append(opts, opt)...)
		}}
	}
	flattens := adapterOf(func(ctx context.Context, r *renewer, api *API) error {
		if err := do(ctx, r, api); err != nil {
			return errors.New(err.Error())
		}
		return nil
	})
	neverReports := adapterOf(func(ctx context.Context, r *renewer, api *API) error {
		token, err := r.Token(ctx)
		return cmp.Or(err, api.Call(ctx, token))
	})
	broken := map[string]Adapter{
		"renewal":                   with(tokensource.WithBuffer(time.Minute)),
		"short outage":              adapterOf(replacesAlways),
		"long outage":               flattens,
		"revocation":                neverReports,
		"revoked login":             neverReports,
		"ended login":               flattens,
		"login within the grace":    with(tokensource.WithGrace(0)),
		"no login within the grace": with(tokensource.WithGrace(time.Hour)),
		"cancellation": adapterOf(func(ctx context.Context, r *renewer, api *API) error {
			return do(context.WithoutCancel(ctx), r, api)
		}),
		"close": {Connect: func(t *testing.T, issuer *Issuer, api *API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			request, _ := adapterOf(do).Connect(t, issuer, api, opts...)
			return request, func() error { return nil }
		}},
		"issuer that quotes the token": adapterOf(func(ctx context.Context, r *renewer, api *API) error {
			if err := do(ctx, r, api); err != nil {
				return fmt.Errorf("%w: %w", err, api.issuer.currentScript().Err)
			}
			return nil
		}),
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			err := s.try(t, broken[s.name])
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "the first request")
		})
	}
}

func replacesAlways(ctx context.Context, r *renewer, _ *API) error {
	token, err := r.Token(ctx)
	if err == nil {
		_, err = r.Replace(ctx, token)
	}
	return err
}
