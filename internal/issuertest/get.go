package issuertest

import (
	"context"
	"errors"
	"net/http"

	"github.com/credfresh/credfresh/tokensource"
)

// Get returns a request for the conformance suite, which client makes to api.test.
func Get(client *http.Client) func(context.Context) error {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.test/", nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return nil
	}
}

// Ask returns what [tokentest.Source]'s Connect must, for a Renewer of its own.
func Ask[T any](r *tokensource.Renewer[T]) (token func(context.Context) error, closeAll func() error) {
	return func(ctx context.Context) error {
		_, err := r.Token(ctx)
		return err
	}, r.Close
}
