package tokensource_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func TestAuthorizePutsTheTokenAnywhereOnACopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		req := httptest.NewRequest(http.MethodGet, "https://api.test/?page=2", nil)
		transport := &tokensource.Transport{
			Renewer:   w.Renewer,
			Authorize: func(req *http.Request, token string) { req.URL.RawQuery += "&key=" + token },
			Base: roundTripper(func(out *http.Request) (*http.Response, error) {
				assert.Empty(t, out.Header)
				assert.Equal(t, "page=2&key="+w.token().Value, out.URL.RawQuery)
				return nil, fmt.Errorf("cannot reach %s", out.URL)
			}),
		}
		_, err := transport.RoundTrip(req)
		assert.NotContains(t, causes(t, err), w.token().Value)
		assert.Equal(t, "page=2", req.URL.RawQuery)
	})
}

func TestBasesErrorDoesNotShowATokenThatTheURLHasEscaped(t *testing.T) {
	for name, authorize := range map[string]func(*http.Request, string){
		"query": func(req *http.Request, token string) { req.URL.RawQuery = url.Values{"auth": {token}}.Encode() },
		"path":  func(req *http.Request, token string) { req.URL.Path += token },
	} {
		_, err := (&tokensource.Transport{
			Renewer:   worldOf(t, always(token{Value: "open sesame/now=="}, nil)).Renewer,
			Authorize: authorize,
			Base:      roundTripper(func(out *http.Request) (*http.Response, error) { return nil, fmt.Errorf("cannot reach %s", out.URL) }),
		}).RoundTrip(httptest.NewRequest(http.MethodGet, "https://api.test/", nil))
		assert.NotContains(t, causes(t, err), "sesame", name)
	}
}

func TestGuardsHoldForAnyAuthorize(t *testing.T) {
	var got []string
	client := &http.Client{Transport: &tokensource.Transport{
		Renewer:   worldOf(t, always(token{Value: "a"}, nil)).Renewer,
		Authorize: func(req *http.Request, token string) { req.Header.Set("X-Key", token) },
		Base: roundTripper(func(req *http.Request) (*http.Response, error) {
			if got = append(got, req.URL.Host+"="+req.Header.Get("X-Key")); req.URL.Host == "api.test" {
				return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"https://cdn.test/"}}, Body: http.NoBody}, nil
			}
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		}),
	}}
	_, err := client.Get("https://api.test/")
	require.NoError(t, err)
	_, err = client.Get("http://api.test/")
	assert.ErrorContains(t, err, "plain HTTP")
	assert.Equal(t, []string{"api.test=a", "cdn.test="}, got)
}

func TestWhatRefusalReadsIsPutBackAndNoMoreIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct{ sent, asks, gets int }{
		"nothing":          {0, 0, 0},
		"a little":         {10, 10, 10},
		"past the maximum": {20 << 10, 1 << 20, 16 << 10},
	} {
		virtual(t, name, func(t *testing.T) {
			w, first := newWorld(t, script{}), strings.Repeat("x", c.sent)
			stream, server := io.Pipe()
			go func() {
				_, _ = io.WriteString(server, first)
				time.Sleep(time.Hour)
				_, _ = io.WriteString(server, "the rest")
				_ = server.Close()
			}()
			resp, err := (&http.Client{Transport: &tokensource.Transport{
				Renewer: w.Renewer,
				Base: roundTripper(func(*http.Request) (*http.Response, error) {
					return &http.Response{StatusCode: http.StatusOK, Body: stream}, nil
				}),
				Refusal: func(resp *http.Response) error {
					assert.Len(t, readAll(t, io.NopCloser(io.LimitReader(resp.Body, int64(c.asks)))), c.gets)
					return resp.Body.Close()
				},
			}}).Get("https://api.test/")
			require.NoError(t, err)
			assert.Zero(t, time.Since(w.start))
			assert.Equal(t, first+"the rest", readAll(t, resp.Body))
		})
	}
}

func TestBaseMayReportARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		client := w.client(roundTripper(func(req *http.Request) (*http.Response, error) {
			if err := w.api.Call(req.Context(), token{Value: strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")}); err != nil {
				return nil, err
			}
			return &http.Response{StatusCode: http.StatusOK, Body: req.Body}, nil
		}))
		w.token()
		w.issuer.Revoke()
		resp, err := client.Post("https://api.test/", "text/plain", strings.NewReader("again"))
		require.NoError(t, err)
		assert.Equal(t, "again", readAll(t, resp.Body))

		w.issuer.Revoke()
		_, err = client.Post("https://api.test/", "text/plain", io.MultiReader(strings.NewReader("once")))
		assert.ErrorContains(t, err, "has expired")
		assert.False(t, tokensource.IsFatal(err))
	})
}

func TestBodyOfA401ThatStaysOpenIsNotWaitedForLong(t *testing.T) {
	for challenge, wait := range map[string]time.Duration{`Bearer error_description="expired"`: 0, "Bearer": time.Second} {
		virtual(t, challenge, func(t *testing.T) {
			w := newWorld(t, script{})
			w.token()
			w.issuer.Revoke()
			resp, err := w.client(roundTripper(func(req *http.Request) (*http.Response, error) {
				resp, err := w.api.RoundTrip(req)
				if resp.StatusCode == http.StatusUnauthorized {
					resp.Header.Set("WWW-Authenticate", challenge)
					resp.Body, _ = io.Pipe()
				}
				return resp, err
			})).Get("https://api.test/")
			require.NoError(t, err)
			assert.Equal(t, http.StatusOK, resp.StatusCode)
			assert.Equal(t, wait, time.Since(w.start))
		})
	}
}

func TestSlow401ThatStandsComesBackWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, server := io.Pipe()
		go func() {
			for _, word := range []string{"wrong ", "audience ", "again"} {
				_, _ = io.WriteString(server, word)
				time.Sleep(time.Minute)
			}
			_ = server.Close()
		}()
		resp, err := newWorld(t, script{RepeatUntil: time.Minute}).client(roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusUnauthorized, Body: stream}, nil
		})).Get("https://api.test/")
		require.NoError(t, err)
		assert.Equal(t, "wrong audience again", readAll(t, resp.Body))
	})
}

func TestRefusalLetsGoOfTheConnectionThatTheReplacementNeeds(t *testing.T) {
	for _, says := range []string{"expired", "no"} {
		t.Run(says, func(t *testing.T) {
			var logins atomic.Int32
			server := serve(t, func(rw http.ResponseWriter, req *http.Request) {
				if req.URL.Path == "/login" {
					fmt.Fprint(rw, logins.Add(1))
				} else if req.Header.Get("Authorization") == "Bearer 1" {
					http.Error(rw, says+strings.Repeat(" ", 20<<10), http.StatusUnauthorized)
				}
			})
			pool := &http.Transport{MaxConnsPerHost: 1}
			defer pool.CloseIdleConnections()
			w := worldOf(t, func(ctx context.Context) (token, error) {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/login", nil)
				resp, err := pool.RoundTrip(req)
				if err != nil {
					return token{}, err
				}
				return token{Value: readAll(t, resp.Body)}, nil
			}, tokensource.WithFetchTimeout(10*time.Second), tokensource.WithRetryBudget(0))
			resp, err := w.client(pool).Get(server.URL)
			require.NoError(t, err)
			readAll(t, resp.Body)
			assert.Equal(t, http.StatusOK, resp.StatusCode)
		})
	}
}
