package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

// maxQuote is how many bytes of an issuer's text are repeated.
const maxQuote = 300

// OAuth is a login at an OAuth 2 issuer, which is kept for [Source].
type OAuth struct {
	Name         string
	Config       oauth.Config
	Endpoints    issuer.Metadata // if Config has no Issuer
	RedirectPort int             // any, if zero
}

// An attempt is one try at logging in.
type attempt struct {
	*OAuth
	Options
	client *client
	stored place
	config *oauth2.Config
}

// LogIn asks the person anew. It replaces the stored login only if all goes well.
func (l *OAuth) LogIn(ctx context.Context, o Options) error {
	stored, err := locate(l.Name, l.Config)
	if err != nil {
		return err
	}
	client, err := l.connect(ctx)
	if err != nil {
		return err
	}
	a := &attempt{OAuth: l, Options: o, client: client, stored: stored, config: &oauth2.Config{
		ClientID: l.Config.ClientID, Scopes: slices.Clone(l.Config.Scopes),
		// The client adds its proof. With no style, x/oauth2 would send each poll twice.
		Endpoint: oauth2.Endpoint{AuthURL: client.AuthorizationURL, DeviceAuthURL: client.DeviceURL, TokenURL: client.TokenURL, AuthStyle: oauth2.AuthStyleInParams},
	}}
	if slices.Contains(client.Scopes, offlineAccess) && !slices.Contains(a.config.Scopes, offlineAccess) {
		a.config.Scopes = append(a.config.Scopes, offlineAccess)
	}

	switch browser := findBrowser(); {
	case client.DeviceURL != "" && (o.Device || browser == nil || client.AuthorizationURL == ""):
		return a.byDeviceCode(ctx)
	case o.Device:
		return tokensource.Permanent(errors.New("leave out --device, since the issuer has no endpoint for device codes; with token_url, that is device_url"))
	case client.AuthorizationURL == "":
		return tokensource.Permanent(errors.New("the issuer publishes no endpoint at which a person logs in"))
	default:
		return a.inBrowser(ctx, browser)
	}
}

const offlineAccess = "offline_access"

// params returns the credential's own fields. They outrank any that come before them.
func (a *attempt) params(before ...oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	for name := range a.Config.Params {
		before = append(before, oauth2.SetAuthURLParam(name, a.Config.Params.Get(name)))
	}
	return before
}

// save stores the login that has brought token.
func (a *attempt) save(ctx context.Context, token *oauth2.Token) error {
	idToken, _ := token.Extra("id_token").(string)
	switch {
	case token.RefreshToken == "":
		return tokensource.Permanent(errors.New("the issuer gave no refresh token, so the login would not last; " +
			"allow this client the refresh token grant, or add the issuer's scope for it, such as " + offlineAccess))
	case a.Config.IDToken && idToken == "":
		return tokensource.Permanent(errors.New("the issuer gave no ID token, which id_token asks for"))
	}
	if err := oauth.SaveLogin(ctx, a.stored.store, a.stored.key, token.RefreshToken); err != nil {
		return tokensource.Permanent(fmt.Errorf("cannot save the login: %w", err))
	}

	line, claims := "logged in to "+a.Name, jwt.Read(idToken)
	if who := cmp.Or(claims.Email, claims.Subject); who != "" {
		line += " as " + redact.Head(who, maxQuote)
	}
	a.Say(line)
	return nil
}

// unfinished is the error of a login that the person may try again.
func unfinished(format string, args ...any) error {
	return &exit.Error{Code: exit.Login, Cause: fmt.Sprintf(format, args...)}
}

// LogOut deletes the login, even if the issuer is out of reach, and then revokes it.
func (l *OAuth) LogOut(ctx context.Context, o Options) error {
	stored, err := locate(l.Name, l.Config)
	if err != nil {
		return err
	}
	refreshToken, err := oauth.DeleteLogin(ctx, stored.store, stored.key)
	if err != nil {
		return tokensource.Permanent(fmt.Errorf("cannot delete the login: %w", err))
	}
	if refreshToken == "" {
		o.Say(l.Name + " has no login")
		return nil
	}

	// Nobody can try again later, since the token is gone.
	revoked, err := backoff.RetryWithData(func() (bool, error) {
		revoked, err := l.revoke(ctx, refreshToken)
		if tokensource.IsFatal(err) {
			err = backoff.Permanent(err)
		}
		return revoked, err
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewConstantBackOff(time.Second), 2), ctx))
	switch {
	case err != nil:
		return &exit.Error{
			Code: exit.Code(err), Advice: "end the login on the issuer's own pages",
			Cause: fmt.Sprintf("the login of %s is deleted here, but was not revoked: %v", l.Name, err),
		}
	case revoked:
		o.Say("logged out of " + l.Name + ", and the issuer has revoked the login")
	default:
		o.Say("logged out of " + l.Name + "; the issuer has no endpoint for revoking the login, so it is only deleted here")
	}
	return nil
}

// revoke reports whether the issuer has an endpoint for that.
func (l *OAuth) revoke(ctx context.Context, refreshToken string) (bool, error) {
	client, err := l.connect(ctx)
	if err != nil || client.RevocationURL == "" {
		return false, err
	}
	_, err = client.post(ctx, client.RevocationURL, url.Values{"token": {refreshToken}, "token_type_hint": {"refresh_token"}})
	if failure := failureIn(err); failure != nil && failure.Code == "invalid_token" { // Google's answer for one that is dead already
		return true, nil
	}
	return true, err
}
