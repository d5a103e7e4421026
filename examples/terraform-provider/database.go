package main

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// saveMargin is the time that Terraform is left to write its state and release
// its lock, for which it may need the login that is ending.
const saveMargin = 2 * time.Minute

// database is the resource example_database, which is slow to create.
type database struct{ service service }

type databaseModel struct {
	ID   types.String `tfsdk:"id"`
	Name types.String `tfsdk:"name"`
}

func (*database) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_database"
}

func (*database) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Attributes: map[string]schema.Attribute{
		"id": schema.StringAttribute{Computed: true},
		"name": schema.StringAttribute{
			Required:      true,
			PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			Validators: []validator.String{stringvalidator.RegexMatches(
				regexp.MustCompile(`^[a-z0-9-]{3,63}$`), "must be 3 to 63 lower-case letters, digits and hyphens")},
		},
	}}
}

func (d *database) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	d.service, _ = req.ProviderData.(service) // nil during validation
}

func (d *database) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var model databaseModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}

	// Only the wait winds down: a start that is cut short would lose the ID.
	id, wait, err := d.service.start(ctx, model.Name.ValueString())
	if err != nil {
		resp.Diagnostics.Append(diagnose("Cannot create the database", err))
		return
	}
	model.ID = types.StringValue(id)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)

	waitCtx, cancel := d.service.WindDown(ctx, saveMargin)
	defer cancel()
	if err := wait(waitCtx); err != nil {
		// An SDK reports only "context canceled". The cause says why.
		resp.Diagnostics.Append(diagnose("The database was not seen to finish", cmp.Or(context.Cause(waitCtx), err)))
		resp.Diagnostics.AddWarning("The database is in the state, as tainted", fmt.Sprintf(
			"%s may still finish. If it does, untaint it; otherwise the next apply replaces it.", id))
	}
}

func (d *database) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var model databaseModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	if found, err := d.service.exists(ctx, model.ID.ValueString()); err != nil {
		resp.Diagnostics.Append(diagnose("Cannot read the database", err))
	} else if !found {
		resp.State.RemoveResource(ctx)
	}
}

// Update is never called, since any change replaces the database.
func (*database) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}

func (d *database) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var model databaseModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	if err := d.service.delete(ctx, model.ID.ValueString()); err != nil {
		resp.Diagnostics.Append(diagnose("Cannot delete the database", err))
	}
}
