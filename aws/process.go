package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
)

// processToken runs a profile's credential_process.
func processToken(ctx context.Context, command, hint string) (token, error) {
	return retrieve(ctx, processcreds.NewProvider(command), hint)
}
