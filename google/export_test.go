package google

import (
	"context"
	"testing"
)

// WithoutMetadataServer stands in for the probe, which would leave loopback if
// GCE_METADATA_HOST were unset.
func WithoutMetadataServer(t *testing.T) {
	probe := hasMetadataServer
	hasMetadataServer = func(context.Context) bool { return false }
	t.Cleanup(func() { hasMetadataServer = probe })
}
