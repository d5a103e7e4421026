package endpoint_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/tokensource"
)

var (
	expiry = time.Now().Add(time.Hour).Truncate(time.Second).Add(900 * time.Millisecond)
	keys   = tokensource.Token[aws.Keys]{
		Value:  aws.Keys{AccessKeyID: "ASIA1", SecretAccessKey: "the-credential", SessionToken: "session", AccountID: "123"},
		Expiry: expiry,
	}
)

func listen(t *testing.T) *endpoint.Server {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	server := endpoint.Serve(listener)
	t.Cleanup(func() { server.Close() })
	return server
}

func sdkClient(url, secret string) *endpointcreds.Provider {
	return endpointcreds.New(url, func(o *endpointcreds.Options) { o.AuthorizationToken = secret })
}

func goodKeys(context.Context) (tokensource.Token[aws.Keys], error) { return keys, nil }

func goodToken(_ context.Context, asked endpoint.AzureRequest) (tokensource.Token[string], error) {
	return tokensource.Token[string]{Value: "the-credential for " + asked.Scope, Expiry: expiry}, nil
}

func get(t *testing.T, url string, header http.Header) (status int, body string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(text)
}

func TestTheAWSSDKGetsKeysThatExpireNoLaterThanTheTrueOnes(t *testing.T) {
	url, secret := listen(t).ServeAWS(goodKeys, nil)
	require.True(t, strings.HasPrefix(url, "http://127.0.0.1:"))

	got, err := sdkClient(url, secret).Retrieve(t.Context())
	require.NoError(t, err)
	assert.Equal(t, keys.Value, aws.Keys{
		AccessKeyID: got.AccessKeyID, SecretAccessKey: got.SecretAccessKey, SessionToken: got.SessionToken, AccountID: got.AccountID,
	})
	assert.WithinRange(t, got.Expires, expiry.Add(-time.Second), expiry)
}

func TestAzidentityGetsATokenForItsScope(t *testing.T) {
	var env childenv.Env
	env.UseAzure(listen(t).ServeAzure(goodToken))
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	require.NotEmpty(t, env.Get("IDENTITY_ENDPOINT"), "azidentity would leave loopback")
	require.NotEmpty(t, env.Get("IDENTITY_HEADER"), "azidentity would leave loopback")
	credential, err := azidentity.NewManagedIdentityCredential(nil)
	require.NoError(t, err)

	for _, scope := range []string{"https://vault.example.test/.default", "https://arm.example.test//.default"} {
		got, err := credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{scope}})
		require.NoError(t, err)
		assert.Equal(t, "the-credential for "+scope, got.Token)
		assert.WithinRange(t, got.ExpiresOn, expiry.Add(-5*time.Second), expiry)
	}
}

func TestTheAzurermRouteNeedsNoHeaderAndGivesALifetime(t *testing.T) {
	_, _, secretURL := listen(t).ServeAzure(goodToken)
	most := time.Until(expiry)
	status, body := get(t, secretURL+"?api-version=2018-02-01&resource=api://app", nil)
	require.Equal(t, http.StatusOK, status)

	var got map[string]string
	require.NoError(t, json.Unmarshal([]byte(body), &got))
	assert.Equal(t, "the-credential for api://app/.default", got["access_token"])
	seconds, err := strconv.Atoi(got["expires_in"])
	require.NoError(t, err)
	assert.LessOrEqual(t, float64(seconds), most.Seconds())
	assert.Greater(t, float64(seconds), time.Until(expiry).Seconds()-2) // it is rounded down twice
}

func TestAnAzureFailureIsA403WithTheCause(t *testing.T) {
	_, _, secretURL := listen(t).ServeAzure(func(context.Context, endpoint.AzureRequest) (tokensource.Token[string], error) {
		return tokensource.Token[string]{}, tokensource.Permanent(errors.New("403 from Entra"))
	})
	status, body := get(t, secretURL+"?resource=api://app", nil)
	assert.Equal(t, http.StatusForbidden, status)
	assert.JSONEq(t, `{"error":"Misconfigured","error_description":"credfresh: 403 from Entra",
		"statusCode":403,"message":"credfresh: 403 from Entra"}`, body)
}

func TestNothingIsServedWithoutTheRoutesOwnSecret(t *testing.T) {
	server := listen(t)
	awsURL, awsSecret := server.ServeAWS(goodKeys, nil)
	azureURL, azureSecret, _ := server.ServeAzure(goodToken)
	const query = "?resource=api://app"
	for _, c := range []struct {
		url    string
		header http.Header
	}{
		{awsURL, nil},
		{awsURL, http.Header{"Authorization": {awsSecret[1:]}}},
		{awsURL, http.Header{"Authorization": {azureSecret}}},
		{azureURL + query, nil},
		{azureURL + query, http.Header{"X-Identity-Header": {awsSecret}}},
		{azureURL + "/" + awsSecret + query, nil},
	} {
		status, body := get(t, c.url, c.header)
		assert.Equal(t, http.StatusUnauthorized, status)
		assert.NotContains(t, body, "the-credential")
	}
	assert.NoError(t, server.Refusal())
}

func TestAResourceMustBeAURLOrAnID(t *testing.T) {
	_, _, secretURL := listen(t).ServeAzure(goodToken)
	for _, resource := range []string{"", "--tenant", "@file", "two words", strings.Repeat("a", 513)} {
		status, _ := get(t, secretURL+"?resource="+url.QueryEscape(resource), nil)
		assert.Equal(t, http.StatusBadRequest, status, resource)
	}
}

func TestOnlySoManyResourcesAreServed(t *testing.T) {
	_, _, secretURL := listen(t).ServeAzure(goodToken)
	for i := range 256 {
		status, _ := get(t, secretURL+"?resource=api://"+strconv.Itoa(i), nil)
		require.Equal(t, http.StatusOK, status)
	}
	status, body := get(t, secretURL+"?resource=api://more", nil)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, body, "256")
	status, _ = get(t, secretURL+"?resource=api://0", nil)
	assert.Equal(t, http.StatusOK, status)
}

func TestAnOversizedRequestIsRefused(t *testing.T) {
	url, secret := listen(t).ServeAWS(goodKeys, nil)
	status, _ := get(t, url, http.Header{"Authorization": {secret}, "Padding": {strings.Repeat("a", 32<<10)}})
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, status)
}

func TestARefusalHasBothSpellings(t *testing.T) {
	url, secret := listen(t).ServeAWS(func(context.Context) (tokensource.Token[aws.Keys], error) {
		return tokensource.Token[aws.Keys]{}, tokensource.Permanent(errors.New("403"))
	}, nil)
	_, body := get(t, url, http.Header{"Authorization": {secret}})
	assert.JSONEq(t, `{"code":"Misconfigured","message":"credfresh: 403","Code":"Misconfigured","Message":"credfresh: 403"}`, body)
}

func TestOnlyJavaGetsLongTermKeysWithNoTokenField(t *testing.T) {
	url, secret := listen(t).ServeAWS(func(context.Context) (tokensource.Token[aws.Keys], error) {
		return tokensource.Token[aws.Keys]{Value: aws.Keys{AccessKeyID: "AKIA1", SecretAccessKey: "s"}, Expiry: expiry}, nil
	}, nil)
	for agent, want := range map[string]bool{"aws-sdk-java/2.30.0": false, "python-urllib3/2.2": true, "": true} {
		_, body := get(t, url, http.Header{"Authorization": {secret}, "User-Agent": {agent}})
		assert.Equal(t, want, strings.Contains(body, `"Token":""`), agent)
	}
}

func TestACallbackGetsItsOwnProfileOrNone(t *testing.T) {
	ended := func(context.Context) (tokensource.Token[aws.Keys], error) {
		return tokensource.Token[aws.Keys]{}, &tokensource.ExpiredTokenError{Hint: "log in"}
	}
	url, secret := listen(t).ServeAWS(ended, map[string]tokensource.Func[aws.Keys]{"a&b c": goodKeys})

	got, err := endpoint.AWSKeys(t.Context(), url, secret, "a&b c")
	require.NoError(t, err)
	assert.Equal(t, keys.Value, got.Value)
	_, err = endpoint.AWSKeys(t.Context(), url, secret, "a")
	assert.ErrorContains(t, err, "does not serve that profile")
	_, err = endpoint.AWSKeys(t.Context(), url, "wrong", "a&b c")
	assert.ErrorContains(t, err, "secret")
	_, err = endpoint.AWSKeys(t.Context(), url, secret, "")
	assert.ErrorContains(t, err, "log in")
}
