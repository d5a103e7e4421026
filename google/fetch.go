package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/rewrite"
	"github.com/credfresh/credfresh/tokensource"
)

// A fetch gets one token. It builds x/oauth2's token sources anew, so that
// their caches are empty.
type fetch struct {
	config        Config
	refreshTokens *refreshTokens
	worked        bool // the source has had a token

	user          claims        // set if a user's refresh came with an ID token
	rewriteWindow time.Duration // set if the failure may be an assertion's file that is being written
}

// A purpose asks for an ID token if it has an audience, and else for an access token.
type purpose struct {
	scopes   []string
	audience string
}

// toImpersonate is what a caller of the IAM Credentials API needs.
var toImpersonate = purpose{scopes: []string{cloudPlatform}}

// token gets the token that the Config describes. A nil file stands for the
// metadata server.
func (f *fetch) token(ctx context.Context, file *adc.File) (tokensource.Token[string], error) {
	want := purpose{f.config.Scopes, f.config.Audience}
	if f.config.Impersonate == "" {
		return f.from(ctx, file, want)
	}
	caller, err := f.from(ctx, file, toImpersonate)
	if err != nil {
		return caller, err
	}
	url := "https://iamcredentials." + file.Universe() + "/v1/projects/-/serviceAccounts/" + f.config.Impersonate + accessMethod
	return f.impersonate(ctx, caller.Value, url, nil, want)
}

func (f *fetch) from(ctx context.Context, file *adc.File, want purpose) (caller tokensource.Token[string], err error) {
	switch {
	case file == nil:
		return f.fromMetadata(ctx, want)
	case file.Type == adc.Impersonation:
		caller, err = f.from(ctx, file.Source, toImpersonate)
	case impersonates(file) && want.audience != "":
		caller, err = f.redeem(ctx, file, file.With("service_account_impersonation_url", ""), toImpersonate)
	case file.Type == adc.User || file.Type == adc.WorkforceUser:
		return f.redeem(ctx, file, file.With("refresh_token", f.refreshTokens.latest(file)), want)
	default:
		return f.redeem(ctx, file, file.JSON, want)
	}
	if err != nil {
		return caller, err
	}
	return f.impersonate(ctx, caller.Value, file.ImpersonationURL, file.Delegates, want)
}

func impersonates(file *adc.File) bool {
	return file.Type == adc.Impersonation || file.Type == adc.Federation && file.ImpersonationURL != ""
}

// redeem has x/oauth2 trade the grant in data, which stands for file, for a token.
func (f *fetch) redeem(ctx context.Context, file *adc.File, data []byte, want purpose) (tokensource.Token[string], error) {
	r := &recorder{ctx: ctx, base: f.config.transport(), file: file}
	src, err := tokenSource(context.WithValue(ctx, oauth2.HTTPClient, r.client()), file, data, want)
	if err != nil {
		return tokensource.Token[string]{}, tokensource.Permanent(err)
	}
	got, err := src.Token()
	f.refreshTokens.rotate(file, r.reply.RefreshToken) // whatever else went wrong, the old one is spent
	if err != nil {
		err = r.failure(err)
		if f.worked && tokensource.IsFatal(err) && file.AssertionSource.File != "" && (r.resp == nil || r.form.Has("subject_token")) {
			f.rewriteWindow = rewrite.TokenFile
		}
		return tokensource.Token[string]{}, err
	}
	if file.Type == adc.User {
		f.user = claimsOf(r.reply.IDToken)
	}
	if want.audience != "" {
		got.Expiry = time.Time{} // the Renewer reads a JWT's own, and allows for a wrong clock
	}
	return r.token(got.AccessToken, got.Expiry)
}

// tokenSource does no I/O.
func tokenSource(ctx context.Context, file *adc.File, data []byte, want purpose) (oauth2.TokenSource, error) {
	if want.audience == "" {
		credentials, err := google.CredentialsFromJSON(ctx, data, want.scopes...) //nolint:staticcheck // the type has been checked, and x/oauth2 v0.34.0 has no other way
		if err != nil {
			return nil, unusableFile(file, err)
		}
		return credentials.TokenSource, nil
	}
	if file.Type != adc.Key {
		return nil, fmt.Errorf("%s is of the type %s, which has no ID tokens; set Impersonate to a service account", file.Name, file.Type)
	}
	config, err := google.JWTConfigFromJSON(data)
	if err != nil {
		return nil, unusableFile(file, err)
	}
	config.UseIDToken, config.PrivateClaims = true, map[string]any{"target_audience": want.audience}
	return config.TokenSource(ctx), nil
}

// checkFile finds what is wrong with file before any request is made.
func checkFile(file *adc.File, config Config) error {
	want := purpose{config.Scopes, config.Audience}
	if config.Impersonate != "" || impersonates(file) {
		want = toImpersonate
	}
	_, err := tokenSource(context.Background(), file, file.JSON, want)
	return err
}

// unusableFile quotes only the first line of x/oauth2's error, since a
// program's whole output may follow.
func unusableFile(file *adc.File, err error) error {
	_, reason, found := strings.Cut(err.Error(), ": ")
	if !found || !strings.HasPrefix(err.Error(), "oauth2") {
		reason = err.Error()
	}
	reason, _, _ = strings.Cut(reason, "; parse error") // what follows is a dump of ASN.1
	return errors.New("cannot use " + file.Name + ": " + redact.FirstLine(reason, maxQuote, file.RefreshToken, file.PrivateKey))
}

// refreshTokens remembers the refresh token that an issuer gave in place of a
// file's. The file is gcloud's, so we never write to it.
type refreshTokens struct {
	mu      sync.Mutex
	rotated map[string]string // by the file's
}

func (t *refreshTokens) latest(file *adc.File) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.rotated[file.RefreshToken], file.RefreshToken)
}

func (t *refreshTokens) rotate(file *adc.File, next string) {
	if next == "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rotated == nil {
		t.rotated = map[string]string{}
	}
	t.rotated[file.RefreshToken] = next
}
