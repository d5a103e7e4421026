// Package pluginsdk shows how a Terraform provider on terraform-plugin-sdk/v2 and
// hashicorp/go-azure-sdk stops when its login ends and keeps its resource's ID,
// and tests that with the real libraries.
package pluginsdk

import (
	"context"
	"net/http"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/client"
	"github.com/hashicorp/go-azure-sdk/sdk/client/resourcemanager"

	"github.com/credfresh/credfresh/azure/authorizer"
	"github.com/credfresh/credfresh/tokensource"
)

// An API is what the provider's Configure gives its resources.
type API struct {
	Client  *resourcemanager.Client
	Renewer *tokensource.Renewer[string]
}

// Connect logs in as a provider on go-azure-sdk does.
func Connect(ctx context.Context, credentials auth.Credentials) (*API, error) {
	arm := credentials.Environment.ResourceManager
	c, err := resourcemanager.NewClient(arm, "sql", "2023-08-01")
	if err != nil {
		return nil, err
	}
	login, err := auth.NewAuthorizerFromCredentials(ctx, credentials, arm)
	if err != nil {
		return nil, err
	}
	renewed, err := authorizer.Wrap(login)
	if err != nil {
		return nil, err
	}
	authorizer.Configure(c, renewed)
	return &API{Client: c, Renewer: renewed.Renewer()}, nil
}

func (a *API) put(ctx context.Context, id string) error {
	req, err := a.request(ctx, http.MethodPut, id)
	if err != nil {
		return err
	}
	if err := req.Marshal(map[string]string{"location": "westeurope"}); err != nil {
		return err
	}
	_, err = req.Execute(ctx)
	return err
}

// state returns a resource's provisioning state.
func (a *API) state(ctx context.Context, id string) (string, error) {
	req, err := a.request(ctx, http.MethodGet, id)
	if err != nil {
		return "", err
	}
	resp, err := req.Execute(ctx)
	if err != nil {
		return "", err
	}
	var resource struct {
		Properties struct{ ProvisioningState string }
	}
	err = resp.Unmarshal(&resource)
	return resource.Properties.ProvisioningState, err
}

func (a *API) delete(ctx context.Context, id string) error {
	req, err := a.request(ctx, http.MethodDelete, id)
	if err == nil {
		_, err = req.Execute(ctx)
	}
	return err
}

func (a *API) request(ctx context.Context, method, id string) (*client.Request, error) {
	return a.Client.NewRequest(ctx, client.RequestOptions{
		HttpMethod: method, Path: id, ContentType: "application/json", ExpectedStatusCodes: []int{http.StatusOK, http.StatusCreated},
	})
}
