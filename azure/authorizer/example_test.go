package authorizer_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/client"
	"github.com/hashicorp/go-azure-sdk/sdk/client/resourcemanager"
	"github.com/hashicorp/go-azure-sdk/sdk/environments"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/azure/authorizer"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A provider keeps the authorizer that it builds, and its requests survive a revocation.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	// A stand-in for Entra and Resource Manager.
	issuer := tokentest.NewIssuer(tokentest.Script{})
	api, mux := tokentest.NewAPI(issuer), http.NewServeMux()
	mux.Handle("/subscriptions", api)
	mux.HandleFunc("/tenant/oauth2/v2.0/token", func(w http.ResponseWriter, req *http.Request) {
		token, _ := issuer.Token(req.Context())
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, token.Value)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	env := environments.AzurePublic()
	env.Authorization.LoginEndpoint, env.ResourceManager = server.URL, environments.ResourceManagerAPI(server.URL)

	login, err := auth.NewClientSecretAuthorizer(ctx, auth.ClientSecretAuthorizerOptions{
		Environment: *env, Api: env.ResourceManager, TenantId: "tenant", ClientId: "app", ClientSecret: "secret",
	})
	if err != nil {
		log.Panic(err)
	}
	renewed, err := authorizer.Wrap(login)
	if err != nil {
		log.Panic(err)
	}
	defer renewed.Close()
	c, err := resourcemanager.NewClient(env.ResourceManager, "subscriptions", "2022-12-01")
	if err != nil {
		log.Panic(err)
	}
	authorizer.Configure(c, renewed)

	for range 2 {
		req, err := c.NewRequest(ctx, client.RequestOptions{
			HttpMethod: http.MethodGet, Path: "/subscriptions", ContentType: "application/json", ExpectedStatusCodes: []int{http.StatusOK},
		})
		if err != nil {
			log.Panic(err)
		}
		resp, err := req.Execute(ctx)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(resp.Status, "with refusals so far:", api.Refusals())
		issuer.Revoke()
	}
	// Output:
	// 200 OK with refusals so far: 0
	// 200 OK with refusals so far: 1
}

// credfresh does the logging in, so a secret or an OIDC token in a file is read for each renewal.
func ExampleNew() {
	config, err := azure.ConfigFromEnv()
	if err != nil {
		log.Panic(err)
	}
	cred, err := azure.NewCredential(config)
	if err != nil {
		log.Panic(err)
	}
	defer cred.Close()

	api := environments.AzurePublic().ResourceManager
	renewed, err := authorizer.New(cred, api, config.AuxiliaryTenants...)
	if err != nil {
		log.Panic(err)
	}
	c, err := resourcemanager.NewClient(api, "subscriptions", "2022-12-01")
	if err != nil {
		log.Panic(err)
	}
	authorizer.Configure(c, renewed)
}
