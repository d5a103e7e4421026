package oauth_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource/oauth"
)

const jwtType = "urn:ietf:params:oauth:token-type:jwt"

func TestEachExchangeReadsTheSubjectAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		config := i.config()
		config.Params = url.Values{"audience": {"api"}}
		p := start(t, oauth.TokenExchange(config, jwtType, func(context.Context) (string, error) {
			return time.Now().UTC().Format("subject-15:04\r\n"), nil
		}))
		poll(t, i, time.Hour, p)
		require.Equal(t, 2, i.requests())
		assert.Equal(t, url.Values{
			"grant_type":         {"urn:ietf:params:oauth:grant-type:token-exchange"},
			"subject_token":      {"subject-00:40"},
			"subject_token_type": {jwtType},
			"audience":           {"api"},
			"client_id":          {"app"},
		}, i.forms[1])
	})
}

func TestInvalidRequestMeansExpiredOnlyIfTheSubjectHas(t *testing.T) {
	jwt := func(left time.Duration) string {
		return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(left).Unix())) + ".c2ln"
	}
	config := served(answer(400, `{"error":"invalid_request"}`))
	for subject, want := range map[string]string{jwt(-time.Hour): "expired", jwt(time.Hour): "permanent", "opaque": "permanent"} {
		assert.Equal(t, want, kind(failure(t, oauth.TokenExchange(config, jwtType, constant(subject)))))
	}
}

func TestNoSubjectSendsNothing(t *testing.T) {
	i := newIssuer()
	missing := func(context.Context) (string, error) { return "", fs.ErrNotExist }
	require.ErrorIs(t, failure(t, oauth.TokenExchange(i.config(), jwtType, missing)), fs.ErrNotExist)
	assert.Equal(t, "transient", kind(failure(t, oauth.TokenExchange(i.config(), jwtType, constant("\n")))))
	assert.Equal(t, "permanent", kind(failure(t, oauth.TokenExchange(i.config(), jwtType, nil))))
	assert.Equal(t, "permanent", kind(failure(t, oauth.TokenExchange(i.config(), "", constant("S")))))
	assert.Zero(t, i.requests())
}

func TestAnyNoToAnExpiredSubjectMeansExpired(t *testing.T) {
	subject := constant("e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1000000000}`)) + ".c2ln")
	for status, want := range map[int]string{401: "expired", 403: "expired", 503: "transient"} {
		assert.Equal(t, want, kind(failure(t, oauth.TokenExchange(served(answer(status, `{"message":"no"}`)), jwtType, subject))))
	}
}
