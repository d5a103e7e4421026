package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"github.com/google/uuid"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	instanceID = "/subscriptions/%s/resourceGroups/demo/providers/Microsoft.Sql/managedInstances/%s"
	apiVersion = "2023-08-01"
)

var azureBlock = schema.SingleNestedBlock{
	Description: "Settings left out come from the ARM_ and AZURE_ variables. With no login in either, the Azure CLI's is used.",
	Attributes: map[string]schema.Attribute{
		"endpoint":        schema.StringAttribute{Optional: true, Description: "The URL of both Entra and Resource Manager. Required."},
		"subscription_id": schema.StringAttribute{Optional: true},
		"tenant_id":       schema.StringAttribute{Optional: true},
		"client_id":       schema.StringAttribute{Optional: true},
		"client_secret":   schema.StringAttribute{Optional: true, Sensitive: true},
	},
}

type azureModel struct {
	Endpoint       types.String `tfsdk:"endpoint"`
	SubscriptionID types.String `tfsdk:"subscription_id"`
	TenantID       types.String `tfsdk:"tenant_id"`
	ClientID       types.String `tfsdk:"client_id"`
	ClientSecret   types.String `tfsdk:"client_secret"`
}

// azureService keeps databases as SQL managed instances.
type azureService struct {
	*tokensource.Renewer[string]
	client       *armresources.Client
	subscription uuid.UUID
}

func connectAzure(ctx context.Context, block azureModel, options ...tokensource.Option) (service, error) {
	endpoint, err := parseEndpoint(block.Endpoint)
	if err != nil {
		return nil, err
	}
	config, err := azure.ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	config.SubscriptionID = cmp.Or(text(block.SubscriptionID), config.SubscriptionID)
	config.TenantID = cmp.Or(text(block.TenantID), config.TenantID)
	config.ClientID = cmp.Or(text(block.ClientID), config.ClientID)
	config.ClientSecret = cmp.Or(text(block.ClientSecret), config.ClientSecret)
	// A real provider keeps the Cloud that ConfigFromEnv chose, or cloud.AzurePublic if that is zero.
	config.ClientOptions.Cloud = cloud.Configuration{
		ActiveDirectoryAuthorityHost: endpoint,
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint}},
	}
	subscription, err := uuid.Parse(config.SubscriptionID)
	if err != nil {
		return nil, errors.New("subscription_id or ARM_SUBSCRIPTION_ID must be a subscription's ID")
	}
	cred, err := azure.NewCredential(config, options...)
	if err != nil {
		return nil, err
	}

	// The client asks for this scope, with CAE, so this is the Renewer it uses.
	audience := config.ClientOptions.Cloud.Services[cloud.ResourceManager].Audience
	renewer := cred.Renewer(policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}, EnableCAE: true})
	if _, err := renewer.Token(ctx); err != nil {
		return nil, err
	}

	client, err := armresources.NewClient(config.SubscriptionID, cred, &arm.ClientOptions{
		ClientOptions:    policy.ClientOptions{Cloud: config.ClientOptions.Cloud, PerRetryPolicies: []policy.Policy{cred.Policy()}},
		AuxiliaryTenants: config.AuxiliaryTenants,
	})
	return azureService{renewer, client, subscription}, err
}

func (s azureService) start(ctx context.Context, name string) (string, func(context.Context) error, error) {
	id := fmt.Sprintf(instanceID, s.subscription, name)
	poller, err := s.client.BeginCreateOrUpdateByID(ctx, id, apiVersion, armresources.GenericResource{Location: new("westeurope")}, nil)
	if err != nil {
		return "", nil, err
	}
	return id, func(ctx context.Context) error {
		_, err := poller.PollUntilDone(ctx, nil)
		return err
	}, nil
}

func (s azureService) exists(ctx context.Context, id string) (bool, error) {
	_, err := s.client.GetByID(ctx, id, apiVersion, nil)
	var refusal *azcore.ResponseError
	if errors.As(err, &refusal) && refusal.StatusCode == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}

func (s azureService) delete(ctx context.Context, id string) error {
	poller, err := s.client.BeginDeleteByID(ctx, id, apiVersion, nil)
	if err == nil {
		_, err = poller.PollUntilDone(ctx, nil)
	}
	return err
}
