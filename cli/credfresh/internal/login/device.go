package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// The answers to a poll, in RFC 8628. They count whatever their status.
const (
	pending  = "authorization_pending"
	slowDown = "slow_down"
	denied   = "access_denied"
	declined = "authorization_declined" // Entra's word for denied
	expired  = "expired_token"
)

var deviceCodes = []string{pending, slowDown, denied, declined, expired}

// byDeviceCode shows a code for the person to enter on any device, and polls until they have.
func (a *attempt) byDeviceCode(ctx context.Context) error {
	ask := poster(func(address string, form url.Values) (fields, error) { return a.client.askForCode(ctx, address, form) })
	code, err := a.config.DeviceAuth(ask.in(ctx), a.params()...)
	if err != nil {
		return posterError(err)
	}
	line := fmt.Sprintf("to log in to %s, open %s and enter the code %s", a.Name, redact.Line(code.VerificationURI), redact.Line(code.UserCode))
	if code.VerificationURIComplete != "" {
		line += "\n  or open " + redact.Line(code.VerificationURIComplete)
	}
	a.Say(line)

	waiting, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	var outage error // of the latest poll
	poll := poster(func(address string, form url.Values) (fields, error) {
		reply, err := a.client.redeem(waiting, address, form)
		failure, wasOut := failureIn(err), outage != nil
		if waiting.Err() != nil && err != nil {
			return fields{}, waiting.Err()
		}
		switch outage = nil; {
		case failure != nil && (failure.Code == pending || failure.Code == slowDown):
			return fields{Error: failure.Code}, nil
		case err == nil, tokensource.IsFatal(err):
			return reply, err
		case !wasOut:
			a.Say(fmt.Sprintf("still waiting, although %v", err))
		}
		// x/oauth2 would give up, while the person is typing.
		if outage = err; failure != nil && failure.Status == http.StatusTooManyRequests {
			return fields{Error: slowDown}, nil
		}
		return fields{Error: pending}, nil
	})
	token, err := a.config.DeviceAccessToken(poll.in(waiting), code, a.params()...)

	switch failure := failureIn(err); {
	case err == nil:
		return a.save(ctx, token)
	case outage != nil:
		return outage
	case waiting.Err() != nil:
		return unfinished("nobody entered the code within %s", message.Duration(a.Timeout))
	case errors.Is(err, context.DeadlineExceeded), failure != nil && failure.Code == expired:
		return unfinished("the code expired before anybody had logged in with it")
	case failure != nil && (slices.Contains(deviceCodes, failure.Code) || failure.BlamesGrant()):
		return unfinished("the login was refused: %v", failure)
	default:
		return posterError(err)
	}
}

func (c *client) askForCode(ctx context.Context, address string, form url.Values) (fields, error) {
	reply, err := c.post(ctx, address, form)
	if err != nil {
		return fields{}, err
	}
	code := fields{
		DeviceCode: reply.Field("device_code"), UserCode: reply.Field("user_code"),
		URL:         cmp.Or(reply.Field("verification_uri"), reply.Field("verification_url")), // Google's spelling
		URLWithCode: reply.Field("verification_uri_complete"), ExpiresIn: seconds(reply, "expires_in"), Interval: seconds(reply, "interval"),
	}
	if code.DeviceCode == "" || code.UserCode == "" || code.URL == "" {
		return fields{}, reply.Unusable("no device code")
	}
	return code, nil
}
