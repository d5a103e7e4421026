package oauth

import (
	"context"
	"errors"
	"net/url"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/tokensource"
)

// passwords is the process's, since Sources for several scopes spend one account's tries.
var passwords tokensource.PasswordGuard

var errOtherCause = errors.New("the password was not judged")

// guardPassword is [tokensource.PasswordGuard.Begin] for one post of form, which
// need not have a password.
func guardPassword(ctx context.Context, address string, form url.Values, hint string) (report func(error), err error) {
	if !form.Has("password") {
		return func(error) {}, nil
	}
	count, err := passwords.Begin(ctx, address+"\n"+form.Get("username")+"\n"+form.Get("password"))
	return func(result error) {
		if failure := failureIn(result); failure != nil && !failure.BlamesConfig() {
			result = failure.Mark(issuer.Person, hint)
		} else if result != nil {
			result = errOtherCause
		}
		count(result)
	}, err
}

// reporting calls report even if post panics, or the password would never go out again.
func reporting(report func(error), post func() (reply, error)) (got reply, err error) {
	err = errOtherCause
	defer func() { report(err) }()
	return post()
}
