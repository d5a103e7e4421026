package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/loopback"
	"github.com/credfresh/credfresh/tokensource"
)

// AWSKeys asks the Server at address for a profile's keys, or for its default
// keys if profile is empty.
func AWSKeys(ctx context.Context, address, authorization, profile string) (token tokensource.Token[aws.Keys], err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"?profile="+url.QueryEscape(profile), nil)
	if err != nil || !loopback.Is(req.URL) {
		return token, errors.New("the environment no longer names the endpoint of the credfresh that wrote this profile")
	}
	req.Header.Set("Authorization", authorization)
	resp, err := new(http.Transport).RoundTrip(req) // with no proxy and no redirect
	if err != nil {
		return token, fmt.Errorf("the credfresh that wrote this profile does not answer: %w", err)
	}
	defer resp.Body.Close()

	var body struct {
		awsKeys
		awsError
	}
	switch err := json.NewDecoder(resp.Body).Decode(&body); {
	case body.Message != "":
		return token, errors.New(strings.TrimPrefix(body.Message, "credfresh: "))
	case err != nil || body.Token == nil:
		return token, fmt.Errorf("the endpoint answered %s, with no keys", resp.Status)
	}
	token.Value = aws.Keys{AccessKeyID: body.AccessKeyID, SecretAccessKey: body.SecretAccessKey, SessionToken: *body.Token, AccountID: body.AccountID}
	token.Expiry = body.Expiration
	return token, nil
}
