package pluginsdk

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/retry"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/credfresh/credfresh/tokensource"
)

// Database returns a resource that is slow to create. Its meta is an [*API].
func Database() *schema.Resource {
	return &schema.Resource{
		Schema:        map[string]*schema.Schema{"path": {Type: schema.TypeString, Required: true, ForceNew: true}},
		Timeouts:      &schema.ResourceTimeout{Create: new(6 * time.Hour)},
		CreateContext: create,
		ReadContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			_, err := meta.(*API).state(ctx, d.Id())
			return diag.FromErr(err)
		},
		DeleteContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			return diag.FromErr(meta.(*API).delete(ctx, d.Id()))
		},
	}
}

// create has two loops that put up with errors, as those of many resources do.
func create(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
	api, id, timeout := meta.(*API), d.Get("path").(string), d.Timeout(schema.TimeoutCreate)
	err := retry.RetryContext(ctx, timeout, func() *retry.RetryError {
		err := api.put(ctx, id)
		if tokensource.IsFatal(err) {
			return retry.NonRetryableError(err)
		}
		if err != nil {
			return retry.RetryableError(err)
		}
		return nil
	})
	if err != nil {
		return diag.FromErr(err)
	}

	d.SetId(id)
	ctx, cancel := api.Renewer.WindDown(ctx, 2*time.Minute)
	defer cancel()
	wait := retry.StateChangeConf{Pending: []string{"Creating"}, Target: []string{"Succeeded"}, Timeout: timeout}
	wait.Refresh = func() (any, string, error) {
		state, err := api.state(ctx, id)
		if err != nil && !tokensource.IsFatal(err) {
			return id, "Creating", nil
		}
		return id, state, err
	}
	if _, err := wait.WaitForStateContext(ctx); err != nil {
		return diag.FromErr(cmp.Or(context.Cause(ctx), err))
	}
	return nil
}
