package tlsauth_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tlsauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func send(ctx context.Context, transport http.RoundTripper, path string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.test"+path, body)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(req)
}

// post returns the body of a 200.
func post(ctx context.Context, transport http.RoundTripper, path string) (string, error) {
	resp, err := send(ctx, transport, path, strings.NewReader("hello"))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status)
	}
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}

func inEachProtocol(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP 1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP 2", func(t *testing.T) { test(t, true) })
}

func newIssuer(t *testing.T) (*tokentest.Issuer, *tokentest.API, *tokensource.Renewer[*tls.Certificate]) {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	r := tokensource.New(certificatesOf(issuer), quiet)
	t.Cleanup(func() { _ = r.Close() })
	return issuer, tokentest.NewAPI(issuer), r
}

func TestTransportConforms(t *testing.T) {
	inEachProtocol(t, func(t *testing.T, http2 bool) {
		tokentest.RunConformance(t, tokentest.Adapter{
			Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
				r := tokensource.New(certificatesOf(issuer), opts...)
				transport := tlsauth.NewTransport(r, newServer(t, http2, checking(api, nil), nil).base)
				return func(ctx context.Context) error { _, err := post(ctx, transport, "/"); return err }, r.Close
			},
		})
	})
}

func TestARunningRequestFinishesAndThenItsConnectionCloses(t *testing.T) {
	inEachProtocol(t, func(t *testing.T, http2 bool) {
		synctest.Test(t, func(t *testing.T) {
			_, api, r := newIssuer(t)
			s := newServer(t, http2, checking(api, func(w http.ResponseWriter, req *http.Request) {
				assert.Equal(t, http2, req.ProtoMajor == 2)
				assert.False(t, req.TLS.DidResume)
				if req.URL.Path == "/slow" {
					_ = http.NewResponseController(w).Flush()
					time.Sleep(100 * time.Minute)
				}
				fmt.Fprint(w, clientName(req))
			}), nil)
			s.base.TLSClientConfig.ClientSessionCache = tls.NewLRUClientSessionCache(8)
			transport := tlsauth.NewTransport(r, s.base)
			slow, err := send(t.Context(), transport, "/slow", nil)
			require.NoError(t, err)
			defer slow.Body.Close()

			names := map[string]bool{}
			for range 90 {
				name, err := post(t.Context(), transport, "/")
				require.NoError(t, err)
				names[name] = true
				time.Sleep(time.Minute)
			}
			first, err := io.ReadAll(slow.Body)
			require.NoError(t, err)
			assert.Contains(t, names, string(first))
			assert.Len(t, names, 3)
			assert.Zero(t, api.Refusals())
			synctest.Wait()
			assert.EqualValues(t, 1, s.open.Load())
			assert.LessOrEqual(t, s.opened.Load(), int32(4))

			(&http.Client{Transport: transport}).CloseIdleConnections()
			assert.Zero(t, s.open.Load())
		})
	})
}

func TestAnUpgradedConnectionOutlivesItsCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, r := newIssuer(t)
		s := newServer(t, false, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/echo" {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
				_, _ = io.Copy(conn, conn)
			}
		}), nil)
		transport := tlsauth.NewTransport(r, s.base)
		resp, err := send(t.Context(), transport, "/echo", nil)
		require.NoError(t, err)
		defer resp.Body.Close()
		time.Sleep(2 * time.Hour)
		_, err = post(t.Context(), transport, "/")
		require.NoError(t, err)
		synctest.Wait()

		fmt.Fprint(resp.Body.(io.Writer), "ping")
		require.NoError(t, resp.Body.(interface{ CloseWrite() error }).CloseWrite())
		echo, err := io.ReadAll(resp.Body)
		assert.NoError(t, err)
		assert.Equal(t, "ping", string(echo))
	})
}

func TestAnAlertEarnsANewCertificate(t *testing.T) {
	inEachProtocol(t, func(t *testing.T, http2 bool) {
		for _, version := range slices.Repeat([]uint16{tls.VersionTLS12, tls.VersionTLS13}, 5) { // the alert races with the request
			synctest.Test(t, func(t *testing.T) {
				issuer, api, r := newIssuer(t)
				s := newServer(t, http2, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) }),
					func(state tls.ConnectionState) error {
						return api.Call(t.Context(), tokensource.Token[string]{Value: state.PeerCertificates[0].Subject.CommonName})
					})
				s.base.TLSClientConfig.MaxVersion = version
				_, err := r.Token(t.Context())
				require.NoError(t, err)
				issuer.Revoke()
				echo, err := post(t.Context(), tlsauth.NewTransport(r, s.base), "/")
				require.NoError(t, err)
				assert.Equal(t, "hello", echo)
			})
		}
	})
}

func TestWhichResponsesAreRefusals(t *testing.T) {
	for _, c := range []struct {
		status    int
		challenge string
		fetches   int
	}{{401, "", 2}, {495, "", 2}, {401, "Bearer", 1}, {403, "", 1}} {
		synctest.Test(t, func(t *testing.T) {
			issuer, _, r := newIssuer(t)
			s := newServer(t, true, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("WWW-Authenticate", c.challenge)
				http.Error(w, "no", c.status)
			}), nil)
			resp, err := send(t.Context(), tlsauth.NewTransport(r, s.base), "/", io.MultiReader(strings.NewReader("sent once")))
			require.NoError(t, err)
			defer resp.Body.Close()
			text, _ := io.ReadAll(resp.Body)
			assert.Equal(t, "no\n", string(text))
			assert.Len(t, issuer.Fetches(), c.fetches, c)
		})
	}
}

func TestBaseKeepsItsOwnCertificateAndConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, r := newIssuer(t)
		s := newServer(t, true, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Proto, " ", clientName(req)) }), nil)
		s.base.TLSClientConfig.Certificates = []tls.Certificate{*newCertificate("base", time.Now().Add(time.Hour))}
		_, err := post(t.Context(), s.base, "/")
		require.NoError(t, err)

		ours, err := post(t.Context(), tlsauth.NewTransport(r, s.base.Clone()), "/")
		require.NoError(t, err)
		assert.Contains(t, ours, "HTTP/2.0 tokentest")
		ours, err = post(t.Context(), tlsauth.NewTransport(r, s.base), "/")
		require.NoError(t, err)
		assert.Contains(t, ours, "HTTP/2.0 tokentest")

		s.base.CloseIdleConnections()
		theirs, err := post(t.Context(), s.base, "/")
		require.NoError(t, err)
		assert.Equal(t, "HTTP/2.0 base", theirs)
	})
}

func TestAWrongArgumentIsAPermanentError(t *testing.T) {
	_, _, r := newIssuer(t)
	ownTLS := &http.Transport{DialTLSContext: func(context.Context, string, string) (net.Conn, error) { return nil, assert.AnError }}
	for want, transport := range map[string]http.RoundTripper{"Renewer is nil": tlsauth.NewTransport(nil, nil), "dials TLS itself": tlsauth.NewTransport(r, ownTLS)} {
		_, err := post(t.Context(), transport, "/")
		assert.ErrorContains(t, err, want)
		assert.True(t, tokensource.IsFatal(err))
	}
}
