package azure_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

const identityURL = fakecloud.MemoryURL + "/identity"

var appService = env{"IDENTITY_ENDPOINT": identityURL, "IDENTITY_HEADER": "header"}

// A platform issues a managed identity's tokens, in memory.
type platform struct {
	repeatUntil time.Duration // a token is repeated until only this much is left
	status      func() int    // if set, and not 200, the answer

	queries []url.Values
	minutes []int // of each new token
}

func (w *world) servePlatform(p *platform) *platform {
	var (
		token  string
		expiry time.Time
	)
	w.Handle("GET /identity", http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		assert.Equal(w, "fakecloud.invalid", req.Host)
		p.queries = append(p.queries, req.URL.Query())
		if p.status != nil && p.status() != http.StatusOK {
			http.Error(out, `{"message":"Unable to load the proper Managed Identity."}`, p.status())
			return
		}
		if p.repeatUntil == 0 || time.Until(expiry) < p.repeatUntil {
			token, expiry = w.Issuer.Token(req.FormValue("resource"))
			p.minutes = append(p.minutes, int(time.Since(w.start).Minutes()))
		}
		fmt.Fprintf(out, `{"access_token":%q,"expires_on":"%d","token_type":"Bearer"}`, token, expiry.Unix())
	}))
	return p
}

func TestAManagedIdentityLastsAThreeHourCreate(t *testing.T) {
	const resourceID = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ManagedIdentity/userAssignedIdentities/i"
	for name, tc := range map[string]struct {
		env        env
		key, value string
	}{
		"App Service":     {appService, "api-version", "2019-08-01"},
		"virtual machine": {env{"ARM_USE_MSI": "True", "ARM_MSI_ENDPOINT": identityURL}, "api-version", "2018-02-01"},
		"by client ID":    {env{"ARM_MSI_ENDPOINT": identityURL, "ARM_CLIENT_ID": fakecloud.ClientID}, "client_id", fakecloud.ClientID},
		"by resource ID":  {env{"ARM_MSI_ENDPOINT": identityURL, "ARM_CLIENT_ID": resourceID}, "msi_res_id", resourceID},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := w.servePlatform(&platform{})
				setenv(w, tc.env)
				cred := w.envLogin()
				require.NoError(w, w.create(cred, cred.Policy()))
				assert.Zero(w, w.ARM.Refusals())
				require.Equal(w, everyFortyMinutes, p.minutes)
				assert.Equal(w, tc.value, p.queries[0].Get(tc.key))
			})
		})
	}
}

func TestAPlatformThatRepeatsItsTokenIsAskedAFewTimes(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.servePlatform(&platform{repeatUntil: 5 * time.Minute})
		setenv(w, appService)
		inner, err := azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ClientOptions: w.clientOptions()})
		require.NoError(w, err)
		cred := w.closing(azure.Wrap(inner))
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Zero(w, w.ARM.Refusals())
		assert.Equal(w, []int{0, 57, 115, 172}, p.minutes)
		assert.Len(w, p.queries, 13)
	})
}

func TestARefusedTokenThatThePlatformRepeatsIsTyped(t *testing.T) {
	inWorld(t, func(w *world) {
		w.servePlatform(&platform{repeatUntil: 5 * time.Minute})
		setenv(w, appService)
		cred := w.envLogin()
		w.at(10*time.Minute, w.Issuer.Revoke)
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(w, w.create(cred, cred.Policy()), &expired)
		assert.Contains(w, expired.Hint, "wait until the platform issues a new token")
	})
}

func TestAMetadataServiceThatIsUpdatingIsWaitedFor(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusGone} {
		inWorld(t, func(w *world) {
			w.servePlatform(&platform{status: func() int {
				if time.Since(w.start) < 70*time.Second {
					return status
				}
				return http.StatusOK
			}})
			w.Setenv("ARM_MSI_ENDPOINT", identityURL)
			assert.True(w, w.Issuer.Valid(w.token(w.envLogin(), armRequest).Token))
		})
	}
}

// In azure-sdk-for-python's issue 11757, one 400 broke the credential until a restart.
func TestAnIdentityThatGoesMissingForAWhileCostsNoRequest(t *testing.T) {
	inWorld(t, func(w *world) {
		w.servePlatform(&platform{status: func() int {
			if minute := time.Since(w.start).Minutes(); minute < 1 || minute > 35 && minute < 55 {
				return http.StatusBadRequest
			}
			return http.StatusOK
		}})
		w.Setenv("ARM_MSI_ENDPOINT", identityURL)
		cred := w.envLogin()
		_, err := cred.GetToken(w.Context(), armRequest)
		require.Error(w, err)
		time.Sleep(time.Minute)
		assert.NoError(w, w.create(cred, cred.Policy()))
	})
}

func TestAMissingIdentityFailsAtOnce(t *testing.T) {
	for _, variables := range []env{appService, {"ARM_MSI_ENDPOINT": identityURL}} {
		inWorld(t, func(w *world) {
			p := w.servePlatform(&platform{status: func() int { return http.StatusBadRequest }})
			setenv(w, variables)
			_, err := w.envLogin().GetToken(w.Context(), armRequest)
			assert.Equal(w, "configuration", kindOf(err))
			assert.ErrorContains(w, err, "Unable to load the proper Managed Identity")
			assert.Len(w, p.queries, 1)
		})
	}
}

func TestAPlatformsExpiryIsReadHoweverItIsSpelled(t *testing.T) {
	for _, field := range []string{ // virtual time starts at 2000-01-01T00:00:00Z
		`"expires_on":"3/4/2000 8:01:28 PM +00:00"`,
		`"expires_on":"3\/4\/2000 8:01:28 PM \u002B00:00"`,
		`"expires_on":"03/04/2000 20:01:28 +00:00","expires_in":"60"`,
		`"expires_on":"03/04/2000 20:01:28"`, // which azidentity reads itself
		`"expires_on":"3/4/2000 20:01:28 PM +00:00"`,
		`"expires_in":"5515288.5"`,
		`"expires_in":952200088`,
	} {
		inWorld(t, func(w *world) {
			w.Handle("GET /identity", http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(out, `{"access_token":"A","token_type":"Bearer",%s}`, field)
			}))
			setenv(w, env{"MSI_ENDPOINT": identityURL, "MSI_SECRET": "secret"})
			inner := must(azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ClientOptions: w.clientOptions()}))
			for _, cred := range []*azure.Credential{w.envLogin(), w.closing(azure.Wrap(inner))} {
				assert.WithinDuration(w, time.Date(2000, 3, 4, 20, 1, 28, 0, time.UTC), w.token(cred, armRequest).ExpiresOn, time.Minute, field)
			}
		})
	}
}
