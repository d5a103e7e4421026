package azure

import (
	"context"
	"errors"
	"os"
	"reflect"
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/tokensource"
)

// maySendPassword reports whether inner is, or may hold, a login by a person's
// password. The guard lets one fetch run at a time, so it is for no other login.
func maySendPassword(inner reflect.Value) bool {
	if !inner.IsValid() {
		return false
	}
	switch inner.Type() {
	case reflect.TypeFor[*azidentity.UsernamePasswordCredential](): //nolint:staticcheck // programs still use it
		return true
	case reflect.TypeFor[*azidentity.EnvironmentCredential](), reflect.TypeFor[*azidentity.DefaultAzureCredential]():
		return os.Getenv("AZURE_PASSWORD") != ""
	case reflect.TypeFor[*azidentity.ChainedTokenCredential]():
		return !inner.IsNil() && chainMaySendPassword(inner.Elem().FieldByName("sources")) // no method returns them
	}
	return false
}

func chainMaySendPassword(sources reflect.Value) bool {
	if !sources.IsValid() || sources.Type() != reflect.TypeFor[[]azcore.TokenCredential]() {
		return true // azidentity has changed, so there is no telling
	}
	for _, source := range sources.Seq2() {
		if maySendPassword(source.Elem()) {
			return true
		}
	}
	return false
}

// refusesPassword matches Entra's wrong password and locked account, and AD FS's wrong password.
var refusesPassword = regexp.MustCompile(`\b(AADSTS50126|AADSTS50053|ID3242)\b`)

var errPasswordNotRefused = errors.New("the password was not refused")

// guardingPassword keeps the fetches for all scopes from locking the account.
// A success does not clear the count, since it may have come from a cache.
func guardingPassword(fetch fetchFunc) fetchFunc {
	var guard tokensource.PasswordGuard
	return func(ctx context.Context, request policy.TokenRequestOptions, held string) (token tokensource.Token[string], err error) {
		report, err := guard.Begin(ctx, "") // azidentity keeps the password to itself, and never changes it
		if err != nil {
			return token, err
		}
		result := errPasswordNotRefused
		defer func() { report(result) }()
		if token, err = fetch(ctx, request, held); err != nil && refusesPassword.MatchString(err.Error()) {
			result = err
		}
		return token, err
	}
}
