package azure_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

type credentialFunc func(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error)

func (f credentialFunc) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return f(ctx, request)
}

func TestWrapGoesPastTheCacheOfServicePrincipals(t *testing.T) {
	const tenant, client = fakecloud.TenantID, fakecloud.ClientID
	setenv(t, map[string]string{
		"AZURE_TENANT_ID": tenant, "AZURE_CLIENT_ID": client, "AZURE_CLIENT_SECRET": fakecloud.ClientSecret,
		"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential", // the default credential's only step
	})
	for name, build := range map[string]func(*world) (azcore.TokenCredential, error){
		"certificate": func(w *world) (azcore.TokenCredential, error) {
			w.Issuer.TrustCertificate(identity().cert)
			return azidentity.NewClientCertificateCredential(tenant, client, identity().chain(), identity().key,
				&azidentity.ClientCertificateCredentialOptions{ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true})
		},
		"assertion": func(w *world) (azcore.TokenCredential, error) {
			return azidentity.NewClientAssertionCredential(tenant, client,
				func(context.Context) (string, error) { return w.Issuer.Assertion(5 * time.Minute), nil },
				&azidentity.ClientAssertionCredentialOptions{ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true})
		},
		"workload identity": func(w *world) (azcore.TokenCredential, error) {
			return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
				ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true, TokenFilePath: writeFile(w, w.Issuer.Assertion(24*time.Hour)),
			})
		},
		"pipelines": func(w *world) (azcore.TokenCredential, error) {
			w.servePipelines()
			w.Setenv("SYSTEM_OIDCREQUESTURI", pipelinesURL)
			return azidentity.NewAzurePipelinesCredential(tenant, client, connectionID, jobToken,
				&azidentity.AzurePipelinesCredentialOptions{ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true})
		},
		"environment": func(w *world) (azcore.TokenCredential, error) {
			return azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true})
		},
		"default": func(w *world) (azcore.TokenCredential, error) {
			return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true})
		},
		"already wrapped": func(w *world) (azcore.TokenCredential, error) { return w.wrappedSecret(), nil },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				inner, err := build(w)
				require.NoError(w, err)
				cred := w.closing(azure.Wrap(inner))
				require.NoError(w, w.create(cred, cred.Policy()))
				assert.Equal(w, everyFortyMinutes, w.fetchMinutes())
			})
		})
	}
}

func TestGoingPastTheCacheSendsAnOrdinaryRequest(t *testing.T) {
	inWorld(t, func(w *world) {
		w.token(w.wrappedSecret(), armRequest)
		time.Sleep(41 * time.Minute)
		requests := w.Issuer.Requests()
		require.Len(w, requests, 2)
		assert.JSONEq(w, requests[0].Claims, requests[1].Claims)
	})
}

func TestACredentialThatCouldPromptIsNeverForced(t *testing.T) {
	inWorld(t, func(w *world) {
		inner, asked := w.plainSecret(), 0
		chain, err := azidentity.NewChainedTokenCredential([]azcore.TokenCredential{
			credentialFunc(func(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
				asked++
				assert.Equal(w, armRequest, request)
				return inner.GetToken(ctx, request)
			}),
		}, nil)
		require.NoError(w, err)
		cred := w.closing(azure.Wrap(chain))
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Zero(w, w.ARM.Refusals())
		assert.Equal(w, []int{0, 57, 115, 172}, w.fetchMinutes(), "renewed with 2.5 minutes left")
		assert.Less(w, asked, 16)
	})
}

func TestAnAuthorityThatRejectsEmptyClaimsStillRenews(t *testing.T) {
	for number, code := range map[int]string{90100: "invalid_request", 9002313: "invalid_grant", 1234567: "invalid_grant"} {
		inWorld(t, func(w *world) {
			cred := w.wrappedSecret()
			first := w.token(cred, scopes("api"))
			w.Issuer.Fail(fakecloud.Failure{Status: http.StatusBadRequest, Error: code, AADSTS: number})
			time.Sleep(56 * time.Minute)
			assert.NoError(w, cred.Renewer(scopes("api")).Status().LastError)
			w.Issuer.Restore()
			time.Sleep(2 * time.Minute)
			assert.NotEqual(w, first.Token, w.token(cred, scopes("api")).Token)
		})
	}
}

// fakeAz puts a script in az's place.
func fakeAz(t *testing.T, script string) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for az is a shell script")
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "az"), []byte("#!/bin/sh\n"+script), 0o700))
	t.Setenv("PATH", dir)
}

func TestADefaultCredentialThatSettledOnAzIsNotBlamedForRepeating(t *testing.T) {
	fakeAz(t, `echo '{"accessToken":"from-az","expires_on":4102444800}'`)
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "AzureCLICredential")
	inner, err := azidentity.NewDefaultAzureCredential(nil)
	require.NoError(t, err)
	cred := azure.Wrap(inner)
	defer cred.Close()

	renewer := cred.Renewer(armRequest)
	first, err := renewer.Token(t.Context())
	require.NoError(t, err)
	again, err := renewer.Replace(t.Context(), first)
	require.NoError(t, err)
	assert.Equal(t, "from-az", again.Value)
}

func TestAzidentitysAzSaysToLogIn(t *testing.T) {
	fakeAz(t, `echo "ERROR: AADSTS700082: The refresh token has expired. Please run: az login" >&2; exit 1`)
	inner, err := azidentity.NewAzureCLICredential(nil)
	require.NoError(t, err)
	_, err = azure.Wrap(inner).GetToken(t.Context(), armRequest)
	var expired *tokensource.ExpiredTokenError
	require.ErrorAs(t, err, &expired)
	assert.Equal(t, `run "az login"`, expired.Hint)
	assert.ErrorContains(t, err, "AADSTS700082")
}

func TestAzidentitysAzKeepsTheScopeInItsAdvice(t *testing.T) {
	fakeAz(t, `printf 'ERROR: AADSTS50076: Use MFA.\nPlease run:\naz login --scope api://a/.default\n' >&2; exit 1`)
	_, err := azure.Wrap(must(azidentity.NewAzureCLICredential(nil))).GetToken(t.Context(), armRequest)
	var expired *tokensource.ExpiredTokenError
	require.ErrorAs(t, err, &expired)
	assert.Equal(t, `run "az login --scope api://a/.default"`, expired.Hint)
}

func TestTheAdviceToLogInKeepsTheClaimsThatWereAskedFor(t *testing.T) {
	flag := "--claims-challenge " + base64.StdEncoding.EncodeToString([]byte(challenge))
	fakeAz(t, `printf 'ERROR: AADSTS50076: Use MFA.\nPlease run:\naz login `+flag+`\n' >&2; exit 1`)
	for _, claims := range []string{"", challenge} {
		for _, cred := range []*azure.Credential{
			must(azure.NewCredential(azure.Config{})),
			azure.Wrap(must(azidentity.NewAzureCLICredential(nil))),
		} {
			_, err := cred.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: armRequest.Scopes, Claims: claims})
			var expired *tokensource.ExpiredTokenError
			require.ErrorAs(t, err, &expired)
			assert.Contains(t, expired.Hint, flag)
			assert.ErrorContains(t, err, expired.Hint)
			assert.NoError(t, cred.Close())
		}
	}
}

func TestAzsAdviceToLogInIsIgnoredInAnOutage(t *testing.T) {
	for _, fault := range []string{"Max retries exceeded with url: /token", "502 Server Error: Bad Gateway", "HTTP Error: 504", "temporarily_unavailable"} {
		fakeAz(t, `echo "ERROR: `+fault+`. Please run: az login" >&2; exit 1`)
		_, err := azure.Wrap(must(azidentity.NewAzureCLICredential(nil)), tokensource.WithRetryBudget(0)).GetToken(t.Context(), armRequest)
		assert.Equal(t, "transient", kindOf(err), fault)
	}
}

func TestALoginThatNeedsAPersonIsTyped(t *testing.T) {
	inWorld(t, func(w *world) {
		inner, err := azidentity.NewDeviceCodeCredential(&azidentity.DeviceCodeCredentialOptions{
			ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true, DisableAutomaticAuthentication: true,
		})
		require.NoError(w, err)
		_, err = azure.Wrap(inner).GetToken(w.Context(), armRequest)
		assert.ErrorIs(w, err, tokensource.ErrExpiredToken)
	})
}

func TestACustomCredentialsErrorsKeepTheirIdentityAndMarks(t *testing.T) {
	cause := errors.New("the vault is sealed")
	for _, fatal := range []bool{false, true} {
		inWorld(t, func(w *world) {
			_, err := azure.Wrap(credentialFunc(func(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
				if fatal {
					return azcore.AccessToken{}, tokensource.Permanent(cause)
				}
				return azcore.AccessToken{}, cause
			})).GetToken(w.Context(), armRequest)
			assert.ErrorIs(w, err, cause)
			assert.Equal(w, fatal, tokensource.IsFatal(err))
		})
	}
}

func TestAReplacementIsNewEvenIfAnotherUserFilledTheCache(t *testing.T) {
	inWorld(t, func(w *world) {
		inner := w.plainSecret()
		cred := w.closing(azure.Wrap(inner))
		w.at(5*time.Minute, func() {
			_, err := inner.GetToken(w.Context(), policy.TokenRequestOptions{Scopes: armRequest.Scopes, EnableCAE: true, Claims: challenge})
			assert.NoError(w, err)
		})
		w.at(10*time.Minute, w.Issuer.Revoke)
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, 1, w.ARM.Refusals())
	})
}
