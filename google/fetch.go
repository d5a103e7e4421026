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
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// A fetch gets one token. It builds x/oauth2's token sources anew, so that
// their caches are empty.
type fetch struct {
	*source
	worked   bool   // the source has had a token
	universe string // which the metadata server states at the first fetch

	own  string     // a person's token, before any impersonation
	user jwt.Claims // set if a user's refresh came with an ID token
}

// A tokenKind asks for an ID token if it has an audience, and else for an access token.
type tokenKind struct {
	scopes   []string
	audience string
}

// toImpersonate is what a caller of the IAM Credentials API needs.
var toImpersonate = tokenKind{scopes: []string{cloudPlatform}}

// token gets the token that the Config describes. A nil file stands for the
// metadata server.
func (f *fetch) token(ctx context.Context, file *adc.File) (tokensource.Token[string], error) {
	want := f.config.tokenKind(file)
	if f.config.Impersonate == "" {
		return f.from(ctx, file, want)
	}
	caller, err := f.from(ctx, file, toImpersonate)
	if err != nil {
		return caller, err
	}
	url := "https://iamcredentials." + f.universe + "/v1/projects/-/serviceAccounts/" + f.config.Impersonate + accessMethod
	return f.impersonate(ctx, caller.Value, delegation{url: url}, want)
}

func (f *fetch) from(ctx context.Context, file *adc.File, want tokenKind) (caller tokensource.Token[string], err error) {
	switch {
	case file == nil:
		return f.fromMetadata(ctx, want)
	case file.Type == adc.Impersonation:
		caller, err = f.from(ctx, file.Source, toImpersonate)
	case impersonates(file):
		caller, err = f.federate(ctx, file, toImpersonate)
	case file.Type == adc.Federation && want.audience == "":
		return f.federate(ctx, file, want)
	default:
		return f.redeem(ctx, file, want)
	}
	if err != nil {
		return caller, err
	}
	return f.impersonate(ctx, caller.Value, delegation{file.ImpersonationURL, file.Delegates, file.Impersonated.Lifetime}, want)
}

func impersonates(file *adc.File) bool {
	return file.Type == adc.Impersonation || file.Type == adc.Federation && file.ImpersonationURL != ""
}

func isPerson(file *adc.File) bool { return file.Type == adc.User || file.Type == adc.WorkforceUser }

// redeem has x/oauth2 trade a key or a person's login for a token.
func (f *fetch) redeem(ctx context.Context, file *adc.File, want tokenKind) (tokensource.Token[string], error) {
	data := file.JSON
	if isPerson(file) {
		data = file.With("refresh_token", f.refreshTokens.latest(file))
	}
	r := &recorder{ctx: ctx, fetch: f}
	src, err := tokenSource(r.context(), file, data, want)
	if err != nil {
		return tokensource.Token[string]{}, tokensource.Permanent(err)
	}
	token, err := r.token(src, file)
	if r.reply != nil && isPerson(file) {
		if next := r.reply.Field("refresh_token"); next != "" { // whatever else went wrong, the old one is spent
			f.refreshTokens.rotate(file, next)
			tokensource.KeepSource(ctx)
		}
		f.own, f.user = token.Value, jwt.Read(r.reply.Field("id_token"))
	}
	if want.audience != "" {
		token.Expiry = time.Time{} // the Renewer reads a JWT's own, and allows for a wrong clock
	}
	return token, err
}

// tokenSource does no I/O.
func tokenSource(ctx context.Context, file *adc.File, data []byte, want tokenKind) (oauth2.TokenSource, error) {
	if want.audience == "" && file.Type == adc.Key && file.Universe() != adc.DefaultUniverse {
		src, err := google.JWTAccessTokenSourceWithScope(data, want.scopes...) // such a universe has no endpoint for keys
		if err != nil {
			return nil, unusableFile(file, err)
		}
		return src, nil
	}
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
	want := config.tokenKind(file)
	if config.Impersonate != "" || impersonates(file) {
		want = toImpersonate
	}
	_, err := tokenSource(context.Background(), file, file.JSON, want)
	return err
}

// maxQuote is how many bytes of another's text an error repeats.
const maxQuote = 400

// unusableFile quotes only the first line of x/oauth2's error, since a
// program's whole output may follow.
func unusableFile(file *adc.File, err error) error {
	_, reason, found := strings.Cut(err.Error(), ": ")
	if !found || !strings.HasPrefix(err.Error(), "oauth2") {
		reason = err.Error()
	}
	reason, _, _ = strings.Cut(reason, "; parse error") // what follows is a dump of ASN.1
	return errors.New("cannot use " + file.Name + ": " + redact.FirstLine(reason, maxQuote, file.RefreshToken, file.PrivateKey, file.ClientSecret))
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
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rotated == nil {
		t.rotated = map[string]string{}
	}
	t.rotated[file.RefreshToken] = next
}
