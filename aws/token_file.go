package aws

import (
	"context"
	"sync/atomic"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

const containerTokenFile = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"

// A tokenFile reads a workload's token in place of the SDK's providers, so that
// the file follows the same rule as in every other cloud.
type tokenFile struct {
	file      atomic.Pointer[namedFile] // nil unless a provider would have read one
	current   atomic.Pointer[string]
	exchanger workload.Exchanger[Keys]
}

type namedFile struct {
	path string
	read oidc.Assertion
}

// readFor notes the file that a provider would have read.
func (t *tokenFile) readFor(path string) {
	if held := t.file.Load(); held == nil || held.path != path {
		t.file.Store(&namedFile{path, oidc.File(path)})
	}
}

// exchange calls fetch, whose provider gets the file's token.
func (t *tokenFile) exchange(ctx context.Context, fetch tokensource.Func[Keys]) (token, error) {
	file := t.file.Load()
	if file == nil {
		return fetch(ctx)
	}
	return t.exchanger.Do(ctx, file.read, func(ctx context.Context, assertion string) (token, error) {
		t.current.Store(&assertion)
		return fetch(ctx)
	})
}

// GetToken serves the container endpoint's provider.
func (t *tokenFile) GetToken() (string, error) { return awssdk.ToString(t.current.Load()), nil }

// GetIdentityToken serves the web identity provider.
func (t *tokenFile) GetIdentityToken() ([]byte, error) {
	return []byte(awssdk.ToString(t.current.Load())), nil
}
