package main

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/credfresh/credfresh/tokensource"
)

// A service keeps databases on one cloud, with a login that renews itself.
type service interface {
	// start begins creating a database. wait blocks until it is ready.
	start(ctx context.Context, name string) (id string, wait func(context.Context) error, err error)
	exists(ctx context.Context, id string) (bool, error)
	delete(ctx context.Context, id string) error

	// WindDown is that of the login's Renewer.
	WindDown(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc)
}

type exampleProvider struct{}

type providerModel struct {
	Azure *azureModel `tfsdk:"azure"`
	AWS   *awsModel   `tfsdk:"aws"`
}

func (exampleProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "example"
}

func (exampleProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{Blocks: map[string]schema.Block{"azure": azureBlock, "aws": awsBlock}}
}

func (exampleProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &database{} }}
}

func (exampleProvider) DataSources(context.Context) []func() datasource.DataSource { return nil }

// Configure checks the login, so that a dead one fails before any work begins.
// The Renewer outlives ctx and needs no closing.
func (exampleProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var config providerModel
	if !req.Config.Raw.IsFullyKnown() {
		resp.Diagnostics.AddError("Unknown provider settings", "The provider's settings cannot depend on resources that do not exist yet.")
		return
	}
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	if (config.Azure == nil) == (config.AWS == nil) {
		resp.Diagnostics.AddError("Choose a cloud", "The provider needs either an azure block or an aws block. For both, add an alias.")
		return
	}

	logging := tokensource.WithLogger(slog.New(tflogHandler{ctx: context.WithoutCancel(ctx)}))
	var err error
	if config.Azure != nil {
		resp.ResourceData, err = connectAzure(ctx, *config.Azure, logging)
	} else {
		resp.ResourceData, err = connectAWS(ctx, *config.AWS, logging)
	}
	if err != nil {
		resp.Diagnostics.Append(diagnose("Cannot log in", err))
	}
}

// text returns a setting as it was meant, or "" if it is not set.
func text(setting types.String) string { return strings.TrimSpace(setting.ValueString()) }

// parseEndpoint insists on an address, so that this example never creates
// anything on a real cloud by default.
func parseEndpoint(setting types.String) (string, error) {
	u, err := url.Parse(text(setting))
	if err != nil || u.Host == "" {
		return "", errors.New("endpoint must be the URL of a fake cloud")
	}
	return strings.TrimSuffix(u.String(), "/"), nil
}
