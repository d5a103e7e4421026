// Package oidc supplies the short-lived tokens with which a platform vouches for
// a workload, such as a Kubernetes pod or a GitHub Actions job.
//
// An issuer trades such an [Assertion] for a token of its own. Give one to
// aws.WebIdentity, oauth.TokenExchange, oauth.JWTBearer or oauth.Config's
// ClientAssertion.
package oidc

import (
	"context"
	"fmt"
	"os"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource"
)

// An Assertion returns a workload's proof of identity. It is called anew for each
// request that needs one, and its errors mean what a [tokensource.Source]'s do.
type Assertion = func(context.Context) (string, error)

// File returns the assertions that a platform writes to a file, as Kubernetes
// does. The file holds one line of up to 1 MiB. Space, quotes, a byte order mark
// and UTF-16 make no difference.
//
// If the token has run out, or the file is empty or has vanished, its writer gets
// up to 20 seconds. After that the error is a [*tokensource.ExpiredTokenError] that
// names the file. A program that starts on a token which ran out over a minute
// ago does not wait, and a file that has never been readable is a permanent error.
//
// The Sources of this module let their issuer say whether a token has run out,
// since this machine's clock may be wrong. For any other caller the clock decides.
func File(path string) Assertion { return workload.File(path, input.ReadValue) }

// GitHubActions returns the assertions of the running GitHub Actions job, for
// the given audience or else for GitHub's default one. Each call asks GitHub for a
// new token. The job needs "permissions: id-token: write".
//
// The job's variables are read now. If they are missing, each call gives a
// permanent error that says so.
func GitHubActions(audience string) Assertion {
	p := workload.Pipeline{URLName: "ACTIONS_ID_TOKEN_REQUEST_URL", TokenName: "ACTIONS_ID_TOKEN_REQUEST_TOKEN"}
	p.URL, p.Token = input.Trim(os.Getenv(p.URLName)), input.Trim(os.Getenv(p.TokenName))
	assertion, err := p.GitHubActions(input.Trim(audience))
	if p.URL == "" || p.Token == "" {
		err = fmt.Errorf(`GitHub's OIDC tokens need %s and %s; give the job "permissions: id-token: write"`, p.URLName, p.TokenName)
	}
	if err != nil {
		return func(context.Context) (string, error) { return "", tokensource.Permanent(err) }
	}
	return assertion
}
