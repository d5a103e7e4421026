package tokensource_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

const night = 8 * time.Hour

func quietGroup(t *testing.T, src func(int) tokensource.Source[string], opts ...tokensource.Option) *tokensource.Group[int, string] {
	g := tokensource.NewGroup(src, append(opts, tokensource.WithLogger(slog.New(slog.DiscardHandler)))...)
	t.Cleanup(func() { require.NoError(t, g.Close()) })
	return g
}

func tokenError(t *testing.T, r *tokensource.Renewer[string]) error {
	_, err := r.Token(t.Context())
	return err
}

func hourLong() token { return token{Value: time.Now().String(), Expiry: time.Now().Add(time.Hour)} }

// A rotatingIssuer takes each refresh token once. The first is "refresh-0".
type rotatingIssuer struct{ rotations int }

func (i *rotatingIssuer) RoundTrip(req *http.Request) (*http.Response, error) {
	status, body := http.StatusBadRequest, `{"error":"invalid_grant"}`
	if req.PostFormValue("refresh_token") == fmt.Sprint("refresh-", i.rotations) {
		i.rotations++
		status, body = http.StatusOK, fmt.Sprintf(`{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":3600}`, i.rotations)
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: req}, nil
}

func (i *rotatingIssuer) login(int) tokensource.Source[string] {
	return oauth.RefreshToken(oauth.Config{TokenURL: "https://issuer.invalid/token", ClientID: "app", HTTPClient: &http.Client{Transport: i}}, "refresh-0")
}

func TestIdleMemberKeepsItsRotatedRefreshToken(t *testing.T) {
	for name, wrap := range map[string]func(tokensource.Source[string]) tokensource.Source[string]{
		"its own": func(src tokensource.Source[string]) tokensource.Source[string] { return src },
		"its parent's": func(src tokensource.Source[string]) tokensource.Source[string] {
			parent := tokensource.New(src, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
			return tokensource.Derive(parent, func(context.Context, token) (token, error) { return hourLong(), nil })
		},
	} {
		virtual(t, name, func(t *testing.T) {
			issuer := &rotatingIssuer{}
			g := quietGroup(t, func(key int) tokensource.Source[string] { return wrap(issuer.login(key)) })
			for range 3 {
				require.NoError(t, tokenError(t, g.Renewer(1)))
				pass(night)
			}
		})
	}
}

func TestKeptMemberIsDroppedOnceItsLoginHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := &rotatingIssuer{}
		g := quietGroup(t, issuer.login)
		require.NoError(t, tokenError(t, g.Renewer(1)))
		pass(night)
		issuer.rotations = 0 // somebody has logged in anew
		assert.True(t, tokensource.NeedsLogin(tokenError(t, g.Renewer(1))))
		pass(night)
		assert.NoError(t, tokenError(t, g.Renewer(1)))
	})
}

func TestGroupRemembersThatADroppedMemberHasWorked(t *testing.T) {
	for name, c := range map[string]struct {
		forget  bool
		grace   time.Duration
		atLeast time.Duration // until the error
	}{
		"a rejection is confirmed": {atLeast: 3 * time.Second},
		"the grace applies":        {grace: time.Minute, atLeast: time.Minute},
		"unless it is forgotten":   {forget: true, grace: time.Minute},
	} {
		virtual(t, name, func(t *testing.T) {
			rejectFrom, made := time.Now().Add(night), 0
			g := quietGroup(t, func(int) tokensource.Source[string] {
				made++
				return source(func(context.Context) (token, error) {
					if time.Now().Before(rejectFrom) {
						return hourLong(), nil
					}
					return token{}, tokensource.IssuerStatusError(http.StatusUnauthorized, nil, nil)
				})
			}, tokensource.WithGrace(c.grace))
			require.NoError(t, tokenError(t, g.Renewer(1)))
			pass(night)
			if c.forget {
				g.Forget(1)
			}

			var err error
			took := timed(func() { err = tokenError(t, g.Renewer(1)) })
			assert.Equal(t, 2, made)
			assert.True(t, tokensource.IsFatal(err), "%v", err)
			assert.GreaterOrEqual(t, took, c.atLeast)
			if c.forget {
				assert.Zero(t, took)
				assert.NotErrorIs(t, err, tokensource.ErrExpiredToken)
			} else {
				assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
			}
		})
	}
}
