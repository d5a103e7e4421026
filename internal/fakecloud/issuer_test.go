package fakecloud_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"math/big"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
)

var armScope = policy.TokenRequestOptions{Scopes: []string{fakecloud.MemoryURL + "/.default"}}

func inMemory(c *fakecloud.Cloud) azcore.ClientOptions {
	return azcore.ClientOptions{
		Transport: c,
		Retry:     policy.RetryOptions{MaxRetries: -1},
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: fakecloud.MemoryURL,
			Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
				cloud.ResourceManager: {Endpoint: fakecloud.MemoryURL, Audience: fakecloud.MemoryURL},
			},
		},
	}
}

func withSecret(t *testing.T, c *fakecloud.Cloud, secret string) azcore.TokenCredential {
	cred, err := azidentity.NewClientSecretCredential(fakecloud.TenantID, fakecloud.ClientID, secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: inMemory(c), DisableInstanceDiscovery: true})
	require.NoError(t, err)
	return cred
}

func withAssertion(t *testing.T, c *fakecloud.Cloud, assertion string) azcore.TokenCredential {
	cred, err := azidentity.NewClientAssertionCredential(fakecloud.TenantID, fakecloud.ClientID,
		func(context.Context) (string, error) { return assertion, nil },
		&azidentity.ClientAssertionCredentialOptions{ClientOptions: inMemory(c), DisableInstanceDiscovery: true})
	require.NoError(t, err)
	return cred
}

func withCertificate(t *testing.T, c *fakecloud.Cloud, trusted bool) azcore.TokenCredential {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	if trusted {
		c.Issuer.TrustCertificate(cert)
	}
	cred, err := azidentity.NewClientCertificateCredential(fakecloud.TenantID, fakecloud.ClientID, []*x509.Certificate{cert}, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: inMemory(c), DisableInstanceDiscovery: true})
	require.NoError(t, err)
	return cred
}

func TestEachGrantWorksUntilItsLoginEnds(t *testing.T) {
	for grant, tc := range map[fakecloud.Grant]struct {
		login  func(*testing.T, *fakecloud.Cloud) azcore.TokenCredential
		ending string
	}{
		fakecloud.GrantSecret: {func(t *testing.T, c *fakecloud.Cloud) azcore.TokenCredential {
			return withSecret(t, c, fakecloud.ClientSecret)
		}, "AADSTS7000222"},
		fakecloud.GrantCertificate: {func(t *testing.T, c *fakecloud.Cloud) azcore.TokenCredential {
			return withCertificate(t, c, true)
		}, "AADSTS700027"},
		fakecloud.GrantAssertion: {func(t *testing.T, c *fakecloud.Cloud) azcore.TokenCredential {
			return withAssertion(t, c, c.Issuer.Assertion(24*time.Hour))
		}, "AADSTS700213"},
	} {
		t.Run(string(grant), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := fakecloud.New(fakecloud.Options{})
				cred := tc.login(t, c)
				token, err := cred.GetToken(t.Context(), armScope)
				require.NoError(t, err)
				require.Len(t, c.Issuer.Requests(), 1)
				assert.Equal(t, grant, c.Issuer.Requests()[0].Grant)
				assert.Equal(t, armScope.Scopes[0], c.Issuer.Requests()[0].Scope)

				c.Issuer.EndLogin()
				time.Sleep(time.Hour - time.Second)
				assert.True(t, c.Issuer.Valid(token.Token))
				time.Sleep(time.Second)
				assert.False(t, c.Issuer.Valid(token.Token))
				_, err = cred.GetToken(t.Context(), armScope)
				require.ErrorContains(t, err, tc.ending)

				c.Issuer.Restore()
				_, err = cred.GetToken(t.Context(), armScope)
				assert.NoError(t, err)
			})
		})
	}
}

func TestBadProofIsRefused(t *testing.T) {
	c := fakecloud.New(fakecloud.Options{})
	for code, cred := range map[string]azcore.TokenCredential{
		"AADSTS7000215": withSecret(t, c, "wrong"),
		"AADSTS700027":  withCertificate(t, c, false),
		"AADSTS700213":  withAssertion(t, c, "unknown"),
		"AADSTS700024":  withAssertion(t, c, c.Issuer.Assertion(-time.Second)),
	} {
		_, err := cred.GetToken(t.Context(), armScope)
		assert.ErrorContains(t, err, code)
	}
}

func TestAnOutageEndsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fakecloud.New(fakecloud.Options{})
		cred := withSecret(t, c, fakecloud.ClientSecret)
		c.Issuer.Outage(time.Minute)
		_, err := cred.GetToken(t.Context(), armScope)
		require.Error(t, err)
		assert.Equal(t, http.StatusServiceUnavailable, c.Issuer.Requests()[0].Status)

		time.Sleep(time.Minute)
		_, err = cred.GetToken(t.Context(), armScope)
		assert.NoError(t, err)
	})
}

func TestATokenSaysWhoseItIs(t *testing.T) {
	token, expiry := fakecloud.New(fakecloud.Options{}).Issuer.Token("api://app/.default")
	claims := jwt.MapClaims{}
	_, _, err := jwt.NewParser().ParseUnverified(token, claims)
	require.NoError(t, err)
	assert.Subset(t, claims, jwt.MapClaims{
		"oid": fakecloud.ObjectID, "tid": fakecloud.TenantID, "appid": fakecloud.ClientID,
		"aud": "api://app", "exp": float64(expiry.Unix()),
	})
}
