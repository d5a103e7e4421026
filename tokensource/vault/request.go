package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

// A request is one that we make of Vault ourselves.
type request struct {
	action       string // what errors call it
	method, path string
	body         map[string]any
}

// A reply is Vault's answer to a request or a login.
type reply struct {
	*api.Secret
	header http.Header
	madeAt time.Time // when its TTLs began to run
}

func newReply(secret *api.Secret, header http.Header, asked time.Time) reply {
	age, _ := strconv.ParseUint(header.Get("Age"), 10, 32) // zero unless a cache answered
	return reply{secret, header, asked.Add(-time.Duration(age) * time.Second)}
}

// after returns the end of a TTL in the reply.
func (r reply) after(seconds int) time.Time {
	return r.madeAt.Add(time.Duration(seconds) * time.Second)
}

// send makes the request. Its error is marked as an issuer's.
func (r request) send(ctx context.Context, client *api.Client) (reply, error) {
	req := client.NewRequest(r.method, "/v1/"+r.path)
	if r.body != nil {
		if err := req.SetJSONBody(r.body); err != nil {
			return reply{}, tokensource.Permanent(fmt.Errorf("%s: %w", r.action, err))
		}
	}
	asked := time.Now()
	resp, err := client.RawRequestWithContext(ctx, req) //nolint:staticcheck // its successors cannot POST
	if resp == nil {
		return reply{}, issuerError(r.action, nil, err, client.Token())
	}
	defer resp.Body.Close()

	secret, unreadable := api.ParseSecret(resp.Body)
	switch {
	case resp.StatusCode == http.StatusNotFound && secret != nil && len(secret.Warnings) > 0:
		err = errors.New("there is no secret there: " + strings.Join(secret.Warnings, "; "))
	case resp.StatusCode == http.StatusNotFound && len(reasons(err)) == 0:
		err = errors.New("there is no secret there")
	case err != nil:
	case unreadable != nil:
		err = fmt.Errorf("the reply is unreadable: %w", unreadable)
	case secret == nil || resp.StatusCode/100 != 2:
		err = errors.New("the reply is empty")
	default:
		return newReply(secret, resp.Header, asked), nil
	}
	return reply{}, issuerError(r.action, resp.Response, err, client.Token())
}

// issuerError marks the error of an action by resp, which is nil if none came.
// secrets are those that were sent, since some auth methods quote them.
func issuerError(action string, resp *http.Response, err error, secrets ...string) error {
	status, header, text := 0, http.Header{}, err.Error()
	if resp != nil {
		status, header = resp.StatusCode, resp.Header.Clone()
	}
	var refusal *api.ResponseError
	if errors.As(err, &refusal) {
		for i := range refusal.Errors {
			refusal.Errors[i] = mask(refusal.Errors[i], secrets)
		}
		status, text = refusal.StatusCode, strings.Join(refusal.Errors, "; ")
	}

	switch {
	case refusal != nil && refusal.RawError && strings.TrimSpace(text) != "":
		text, refusal.Errors = fmt.Sprintf("something other than Vault answered %d", status), nil
		status = http.StatusBadGateway
	case status != 0:
		text = strings.TrimSuffix(fmt.Sprintf("Vault answered %d: %s", status, text), ": ")
	}
	if status == http.StatusPreconditionFailed || status >= 472 && status <= 474 {
		status = http.StatusServiceUnavailable // a replica that lags, or a standby
	}
	text = strings.Join(strings.Fields(text), " ") // one of Vault's errors may be a list itself

	// Only Vault's words are judged, and not the path that action names.
	return fmt.Errorf("%s: %w", action, tokensource.IssuerStatusError(status, header, &oneLineError{text, err}))
}

func mask(text string, secrets []string) string {
	for _, secret := range secrets {
		if len(secret) >= 4 { // a shorter one would blot out parts of words
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

// A oneLineError puts an [api.ResponseError], which takes several lines, on one.
type oneLineError struct {
	text  string
	cause error
}

func (e *oneLineError) Error() string { return e.text }
func (e *oneLineError) Unwrap() error { return e.cause }

// statusOf returns the status of the reply behind err, or zero.
func statusOf(err error) int {
	var refusal *api.ResponseError
	if errors.As(err, &refusal) {
		return refusal.StatusCode
	}
	return 0
}

// reasons returns what the reply behind err said.
func reasons(err error) []string {
	var refusal *api.ResponseError
	if errors.As(err, &refusal) {
		return refusal.Errors
	}
	return nil
}

func says(err error, words string) bool {
	return slices.ContainsFunc(reasons(err), func(text string) bool { return strings.Contains(text, words) })
}

func saysInvalidToken(err error) bool {
	return statusOf(err) == http.StatusForbidden && says(err, "invalid token")
}
