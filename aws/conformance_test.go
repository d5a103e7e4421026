package aws_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// The suite's tokens are the session tokens of keys, which STS's real client signs with.
func TestAConfiguredClientConforms(t *testing.T) {
	tokentest.RunConformance(t, tokentest.Adapter{
		Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			w := newWorld(t)
			w.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", fakeaws.Endpoint)
			inMemory := config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = issuertest.Client(containerEndpoint(issuer)) })
			renewer := tokensource.New(aws.Default(w.options(inMemory)...), opts...)
			cfg := w.Config()
			cfg.HTTPClient, cfg.RetryMaxAttempts = issuertest.Client(stsFor(api)), 25
			aws.Configure(&cfg, renewer)
			return func(ctx context.Context) error {
				_, err := aws.CallerIdentity(ctx, cfg)
				return err
			}, renewer.Close
		},
	})
}

func containerEndpoint(issuer *tokentest.Issuer) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		token, err := issuer.Token(req.Context())
		reply := map[string]string{"AccessKeyId": fmt.Sprint("ASIA", len(issuer.Fetches())), "SecretAccessKey": marker, "Token": token.Value, "Expiration": stamp(token.Expiry)}
		if tokensource.NeedsLogin(err) {
			w.WriteHeader(http.StatusForbidden)
			reply = map[string]string{"code": "AccessDenied", "message": err.Error()}
		} else if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			reply = map[string]string{"code": "ServiceUnavailable", "message": err.Error()}
		}
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func stsFor(api *tokentest.API) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if err := api.Call(req.Context(), tokensource.Token[string]{Value: req.Header.Get("X-Amz-Security-Token")}); err != nil {
			w.WriteHeader(http.StatusForbidden)
			_, _ = fmt.Fprintf(w, "<ErrorResponse><Error><Code>ExpiredToken</Code><Message>%v</Message></Error></ErrorResponse>", err)
			return
		}
		_, _ = io.WriteString(w, "<GetCallerIdentityResponse><GetCallerIdentityResult/></GetCallerIdentityResponse>")
	}
}

func TestEachRoleJudgesSTS(t *testing.T) {
	type source = tokensource.Source[aws.Keys]
	for name, open := range map[string]func(*world, awssdk.Config) source{
		"WebIdentity": func(_ *world, cfg awssdk.Config) source {
			return aws.WebIdentity(cfg, deployRole, func(context.Context) (string, error) { return marker, nil })
		},
		"AssumeRole": func(w *world, cfg awssdk.Config) source {
			w.export(w.Issue(0))
			_, parent := w.start()
			return aws.AssumeRole(cfg, parent, deployRole)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunSourceConformance(t, tokentest.Source{
				Secret: marker,
				ErrorBody: func(code, reason string) string {
					code = strings.NewReplacer("invalid_grant", "AccessDenied", "forbidden", "AccessDenied").Replace(code)
					return "<ErrorResponse><Error><Code>" + code + "</Code><Message>" + reason + "</Message></Error></ErrorResponse>"
				},
				Connect: func(t *testing.T, intercept func(http.RoundTripper) http.RoundTripper, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					w := newWorld(t)
					cfg := w.Config()
					cfg.HTTPClient = &http.Client{Transport: intercept(issuertest.Client(w.Cloud).Transport)}
					return issuertest.Ask(tokensource.New(open(w, cfg), opts...))
				},
			})
		})
	}
}
