package azure_test

import (
	"context"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/credfresh/credfresh/internal/fakecloud"
)

// An armClient uses azcore's pipeline and poller as a generated client does.
// Generated clients themselves are tried in test/azuresdk.
type armClient struct{ *arm.Client }

func newARMClient(cred azcore.TokenCredential, options *arm.ClientOptions) armClient {
	return armClient{must(arm.NewClient("resources", "v1.0.0", cred, options))}
}

func (c armClient) send(ctx context.Context, method, id string, accepted ...int) (*http.Response, error) {
	req := must(runtime.NewRequest(ctx, method, runtime.JoinPaths(c.Endpoint(), id)+"?api-version=2023-08-01"))
	if method == http.MethodPut {
		if err := runtime.MarshalAsJSON(req, struct{}{}); err != nil {
			return nil, err
		}
	}
	resp, err := c.Pipeline().Do(req)
	if err == nil && !runtime.HasStatusCode(resp, accepted...) {
		return nil, runtime.NewResponseError(resp)
	}
	return resp, err
}

// checkExistence succeeds whether or not the resource exists.
func (c armClient) checkExistence(ctx context.Context, id string) error {
	_, err := c.send(ctx, http.MethodHead, id, http.StatusNoContent, http.StatusNotFound)
	return err
}

func (w *world) client(cred azcore.TokenCredential, policies ...policy.Policy) armClient {
	options := &arm.ClientOptions{ClientOptions: w.clientOptions()}
	options.PerRetryPolicies = policies
	return newARMClient(cred, options)
}

// create runs a long operation to its end.
func (w *world) create(cred azcore.TokenCredential, policies ...policy.Policy) error {
	client := w.client(cred, policies...)
	resp, err := client.send(w.Context(), http.MethodPut, fakecloud.ResourceID, http.StatusOK, http.StatusCreated, http.StatusAccepted)
	if err == nil {
		_, err = must(runtime.NewPoller[struct{}](resp, client.Pipeline(), nil)).PollUntilDone(w.Context(), nil)
	}
	return err
}
