package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// This is the file to copy. It has no token handling: that is all in the
// client's tokensource.Transport.

// maxFailures is how many polls in a row may fail for reasons that could pass.
const maxFailures = 10

// poll follows a long-running operation to its end, and tells report of each
// attempt. If the login ends first, the error is an ExpiredTokenError.
func poll(ctx context.Context, client *http.Client, url string, interval time.Duration, report func(error)) error {
	for failures := 0; ; {
		status, err := getStatus(ctx, client, url)
		if tokensource.IsFatal(err) {
			return err // the Renewer has already retried, and err says what to do
		}
		report(err)
		if err == nil {
			failures = 0
		} else if failures++; failures == maxFailures {
			return err
		}

		switch strings.ToLower(status) {
		case "succeeded":
			return nil
		case "failed", "canceled":
			return fmt.Errorf("the operation ended as %s", status)
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func getStatus(ctx context.Context, client *http.Client, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", tokensource.Permanent(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()

	switch code := resp.StatusCode; {
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return "", fmt.Errorf("the server answered %s", resp.Status)
	case code >= 300:
		return "", tokensource.Permanent(fmt.Errorf("the server answered %s", resp.Status))
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	if err != nil {
		return "", err
	}
	var operation struct{ Status string }
	if json.Unmarshal(body, &operation) != nil || operation.Status == "" {
		return "", tokensource.Permanent(errors.New(`the answer is not a JSON object of up to 1 MiB with a "status"`))
	}
	return operation.Status, nil
}
