package azure_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

// Log in as the environment says, and make a client that outlives its tokens.
func Example() {
	config, err := azure.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	cred, err := azure.NewCredential(config)
	if err != nil {
		log.Fatal(err)
	}

	options := &arm.ClientOptions{AuxiliaryTenants: config.AuxiliaryTenants}
	options.Cloud = config.ClientOptions.Cloud
	options.PerRetryPolicies = []policy.Policy{cred.Policy()}
	client, err := arm.NewClient("example", "v1.0.0", cred, options) // or any generated client

	fmt.Println(cred, client != nil, err)
	// Output: azure cli true <nil>
}

func ExampleWrap() {
	entra := fakecloud.New(fakecloud.Options{}) // stands in for Azure
	tenant, app, secret := fakecloud.TenantID, fakecloud.ClientID, fakecloud.ClientSecret
	identityOptions := &azidentity.ClientSecretCredentialOptions{
		ClientOptions:            azcore.ClientOptions{Transport: entra},
		DisableInstanceDiscovery: true,
	}

	inner, err := azidentity.NewClientSecretCredential(tenant, app, secret, identityOptions)
	if err != nil {
		log.Fatal(err)
	}
	cred := azure.Wrap(inner)

	token, err := cred.GetToken(context.Background(), policy.TokenRequestOptions{Scopes: []string{"https://vault.azure.net/.default"}})
	fmt.Println("renewal in", time.Until(token.RefreshOn).Round(time.Minute), err)
	// Output: renewal in 40m0s <nil>
}

// Log in at a private authority, through a transport of your own.
func ExampleNewCredential() {
	authority, transport := fakecloud.MemoryURL, fakecloud.New(fakecloud.Options{})

	config := azure.Config{TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret}
	config.ClientOptions.Cloud = cloud.Configuration{ActiveDirectoryAuthorityHost: authority}
	config.ClientOptions.Transport = transport
	config.DisableInstanceDiscovery = true
	cred, err := azure.NewCredential(config)
	if err != nil {
		log.Fatal(err)
	}
	defer cred.Close()

	transport.Issuer.EndLogin()
	_, err = cred.GetToken(context.Background(), policy.TokenRequestOptions{Scopes: []string{"api://orders/.default"}})
	var expired *tokensource.ExpiredTokenError
	if errors.As(err, &expired) {
		fmt.Println(expired.Hint)
	}
	// Output: create a new client secret for the application
}

// demo returns a Credential for a fake Azure in memory.
func demo() (*azure.Credential, *fakecloud.Cloud) {
	fake := fakecloud.New(fakecloud.Options{})
	return must(azure.NewCredential(azure.Config{
		TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret,
		ClientOptions: azcore.ClientOptions{Transport: fake}, DisableInstanceDiscovery: true,
	})), fake
}

func ExampleCredential_Policy() {
	cred, fake := demo()

	options := &arm.ClientOptions{}
	options.Transport = fake
	options.PerRetryPolicies = append(options.PerRetryPolicies, cred.Policy())
	client, err := arm.NewClient("example", "v1.0.0", cred, options)
	if err != nil {
		log.Fatal(err)
	}
	defer cred.Close()

	for range 3 {
		req := must(runtime.NewRequest(context.Background(), http.MethodGet, client.Endpoint()+"/subscriptions"))
		resp := must(client.Pipeline().Do(req))
		fmt.Println("refusals:", fake.ARM.Refusals(), "status:", resp.StatusCode)
		fake.Issuer.Revoke()
	}
	// Output:
	// refusals: 0 status: 200
	// refusals: 1 status: 200
	// refusals: 2 status: 200
}

// Stop work five minutes before a login that cannot be renewed runs out.
func ExampleCredential_Renewer() {
	cred, _ := demo()
	defer cred.Close()
	ctx := context.Background()

	audience := cloud.AzurePublic.Services[cloud.ResourceManager].Audience
	renewer := cred.Renewer(policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}, EnableCAE: true})
	work, stop := renewer.WindDown(ctx, 5*time.Minute)
	defer stop()

	_, err := renewer.Token(work)
	fmt.Println(renewer.Status().Name, err)
	// Output: azure client secret for https://management.core.windows.net//.default <nil>
}
