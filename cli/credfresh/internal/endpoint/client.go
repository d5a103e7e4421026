package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// AWSKeys asks the Server at address for a profile's keys, or for its default
// keys if profile is empty.
func AWSKeys(ctx context.Context, address, authorization, profile string) (token tokensource.Token[aws.Keys], err error) {
	resp, err := ask(ctx, address+"?profile="+url.QueryEscape(profile), authorization)
	if err != nil {
		return token, err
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
