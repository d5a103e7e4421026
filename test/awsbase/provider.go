// Package awsbase shows how a Terraform provider that calls GetAwsConfig in
// hashicorp/aws-sdk-go-base keeps its keys fresh, and tests that with the real library.
package awsbase

import (
	"context"
	"errors"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awsbase "github.com/hashicorp/aws-sdk-go-base/v2"
	"github.com/hashicorp/aws-sdk-go-base/v2/diag"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// Configure returns the configuration for a provider's clients. The provider
// goes on to call GetAwsAccountIDAndPartition, or [aws.CallerIdentity], which
// checks the keys in place of GetAwsConfig.
func Configure(ctx context.Context, settings awsbase.Config) (awssdk.Config, diag.Diagnostics) {
	settings.SkipCredsValidation = true // that check retries expired keys for minutes
	_, cfg, diags := awsbase.GetAwsConfig(ctx, &settings)
	renewer := tokensource.New(aws.FromLoader(func(ctx context.Context) (awssdk.Config, error) {
		_, cfg, diags := awsbase.GetAwsConfig(ctx, &settings)
		if failed := diags.Errors(); len(failed) > 0 {
			return cfg, errors.New(failed[0].Summary() + ": " + failed[0].Detail())
		}
		return cfg, nil
	}))
	aws.Configure(&cfg, renewer)
	return cfg, diags
}
