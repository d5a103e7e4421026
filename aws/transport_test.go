package aws_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// keysFrom makes keys whose session tokens are those of source.
func keysFrom(source tokensource.Source[string], opts ...tokensource.Option) *tokensource.Renewer[aws.Keys] {
	return tokensource.New(tokensource.Func[aws.Keys](func(ctx context.Context) (tokensource.Token[aws.Keys], error) {
		token, err := source.Token(ctx)
		keys := aws.Keys{AccessKeyID: "ASIAEXAMPLE", SecretAccessKey: marker, SessionToken: token.Value}
		return tokensource.Token[aws.Keys]{Value: keys, Expiry: token.Expiry}, err
	}), opts...)
}

// The words are OpenSearch's, which sends no code.
func TestTransportConforms(t *testing.T) {
	tokentest.RunConformance(t, tokentest.Adapter{
		Connect: func(_ *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			server := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if err := api.Call(req.Context(), tokensource.Token[string]{Value: req.Header.Get("X-Amz-Security-Token")}); err != nil {
					w.WriteHeader(http.StatusForbidden)
					_, _ = fmt.Fprintf(w, `{"message":"The security token included in the request is expired: %v"}`, err)
				}
			})
			renewer := keysFrom(issuer, opts...)
			return issuertest.Get(&http.Client{Transport: &aws.Transport{Renewer: renewer, Service: "es", Region: "eu-west-1", Base: issuertest.Client(server).Transport}}), renewer.Close
		},
	})
}

// signing returns a client whose requests for service go to server.
func signing(t *testing.T, service string, server http.HandlerFunc) *http.Client {
	renewer := keysFrom(tokentest.NewIssuer(tokentest.Script{}))
	t.Cleanup(func() { _ = renewer.Close() })
	return &http.Client{Transport: &aws.Transport{Renewer: renewer, Service: service, Region: "eu-west-1", Base: issuertest.Client(server).Transport}}
}

// send returns the status and the body of the response.
func send(t *testing.T, client *http.Client, method, url string, body io.Reader, length int64) (int, string, error) {
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	req.ContentLength = max(req.ContentLength, length)
	resp, err := client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

// oneShot hides all of a reader but Read.
type oneShot struct{ io.Reader }

func TestTransportReplaysARefusalInAnyProtocolWithItsBody(t *testing.T) {
	for name, refuse := range map[string]func(http.ResponseWriter) string{
		"a JSON type": func(http.ResponseWriter) string { return `{"__type":"com.amazon.coral.service#ExpiredTokenException"}` },
		"a header": func(w http.ResponseWriter) string {
			w.Header().Set("X-Amzn-Errortype", "ExpiredTokenException:http://x")
			return ""
		},
		"S3's XML":  func(http.ResponseWriter) string { return "<Error><Code>ExpiredToken</Code></Error>" },
		"a query's": func(http.ResponseWriter) string { return "<R><Error><Code>ExpiredToken</Code></Error></R>" },
		"only words": func(http.ResponseWriter) string {
			return `{"message":"The security token included in the request is expired"}`
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tokens, bodies []string
			client := signing(t, "aoss", func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				tokens, bodies = append(tokens, req.Header.Get("X-Amz-Security-Token")), append(bodies, string(body))
				assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(body)), req.Header.Get("X-Amz-Content-Sha256"))
				if len(tokens) == 1 {
					text := refuse(w)
					w.WriteHeader(http.StatusForbidden)
					_, _ = io.WriteString(w, text)
				}
			})
			status, _, err := send(t, client, http.MethodPost, "https://search.test/_bulk", oneShot{strings.NewReader("document")}, 0)
			require.NoError(t, err, name)
			require.Equal(t, http.StatusOK, status, name)
			assert.Equal(t, []string{"document", "document"}, bodies)
			assert.NotEqual(t, tokens[0], tokens[1])
		})
	}
}

func TestTransportHandsBackWholeWhatIsNotAboutTheKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const denied = `{"Message":"User: arn:aws:sts::111122223333:assumed-role/job is not authorized to perform: es:ESHttpGet"}`
		requests := 0
		status, body, err := send(t, signing(t, "es", func(w http.ResponseWriter, _ *http.Request) {
			requests++
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, denied)
		}), http.MethodGet, "https://search.test/", nil, 0)
		require.NoError(t, err)
		assert.Equal(t, http.StatusForbidden, status)
		assert.JSONEq(t, denied, body)
		assert.Equal(t, 1, requests)
	})
}

func TestTransportDropsNoPairOfAQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, got, err := send(t, signing(t, "aps", func(w http.ResponseWriter, req *http.Request) { _, _ = fmt.Fprint(w, req.URL.Query()) }),
			http.MethodGet, "https://metrics.test/?m=z&m=a&query=up;down&ratio=5%&sum=a+b%2Bc", nil, 0)
		require.NoError(t, err)
		assert.Equal(t, "map[m:[z a] query:[up;down] ratio:[5%] sum:[a b+c]]", got)
	})
}

func TestTransportSignsNothingOnceARedirectHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := map[string]string{"/1": "/2", "/2": "https://other.test/3", "/3": "https://search.test/4"}
		var signed []string
		_, _, err := send(t, signing(t, "es", func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("Authorization")+req.Header.Get("X-Amz-Security-Token") != "" {
				signed = append(signed, req.URL.Path)
			}
			if to := next[req.URL.Path]; to != "" {
				http.Redirect(w, req, to, http.StatusTemporaryRedirect)
			}
		}), http.MethodGet, "https://search.test/1", nil, 0)
		require.NoError(t, err)
		assert.Equal(t, []string{"/1", "/2"}, signed)
	})
}

func TestTransportRefusesWhatItCannotSendSafely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := signing(t, "es", func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
		_, _, err := send(t, client, http.MethodGet, "http://search.test/", nil, 0)
		requirePermanent(t, err, "plain HTTP")
		_, _, err = send(t, client, http.MethodPut, "https://search.test/", oneShot{}, 100<<20+1)
		requirePermanent(t, err, "100 MiB")
		_, _, err = send(t, signing(t, "", nil), http.MethodGet, "https://search.test/", nil, 0)
		requirePermanent(t, err, "needs a Renewer, a Service and a Region")
	})
}

func TestAStreamToS3IsReplayedOnlyIfItWasNotRead(t *testing.T) {
	const size = 2 << 20
	for reads, want := range map[bool]int{false: http.StatusOK, true: http.StatusBadRequest} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			client := signing(t, "s3", func(w http.ResponseWriter, req *http.Request) {
				assert.Equal(t, "UNSIGNED-PAYLOAD", req.Header.Get("X-Amz-Content-Sha256"))
				if requests++; requests > 1 || reads {
					n, _ := io.Copy(io.Discard, req.Body)
					assert.EqualValues(t, size, n)
				}
				if requests == 1 {
					w.WriteHeader(http.StatusBadRequest)
					_, _ = io.WriteString(w, "<Error><Code>ExpiredToken</Code></Error>")
				}
			})
			status, _, err := send(t, client, http.MethodPut, "https://s3.test/bucket/key", oneShot{strings.NewReader(strings.Repeat("x", size))}, size)
			require.NoError(t, err)
			assert.Equal(t, want, status)
			time.Sleep(time.Second)
		})
	}
}

// go-retryablehttp makes such a request of a file.
func TestTransportSendsABodyWhoseGetBodyOnlyRewindsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := signing(t, "aoss", func(_ http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			assert.Equal(t, "a document", string(body))
			assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(body)), req.Header.Get("X-Amz-Content-Sha256"))
		})
		file := strings.NewReader("a document")
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "https://search.test/", file)
		require.NoError(t, err)
		req.GetBody = func() (io.ReadCloser, error) {
			_, err := file.Seek(0, io.SeekStart)
			return io.NopCloser(file), err
		}
		resp, err := client.Do(req)
		require.NoError(t, err)
		assert.NoError(t, resp.Body.Close())
	})
}
