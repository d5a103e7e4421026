package azure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/tokensource"
)

// fileOIDC returns the login of a workload whose OIDC token is in a file.
func (c Config) fileOIDC() (login, error) {
	file := &tokenFile{path: c.OIDCTokenFile, rewritten: c.OIDCTokenFile == tidy(os.Getenv(federatedTokenFile))}
	l, err := c.federated("OIDC token file", func(context.Context) (string, error) { return file.read() })
	exchange := l.fetch
	l.fetch = func(ctx context.Context, request policy.TokenRequestOptions, held string) (tokensource.Token[string], error) {
		before, _ := readValue(file.path) // the exchange reports any error
		token, err := exchange(ctx, request, held)
		if r, ok := replyIn(err); ok && tokensource.IsFatal(err) && file.mayMend(r, before) {
			// Only the text is kept, since the marks call the failure fatal.
			return token, errors.New(causeOf(err).Error() + "; waiting for a new token in " + file.path)
		}
		return token, err
	}
	return l, err
}

// causeOf returns err without an ExpiredTokenError's own words.
func causeOf(err error) error {
	var expired *tokensource.ExpiredTokenError
	if errors.As(err, &expired) {
		return expired.Err
	}
	return err
}

// A tokenFile is a file that a platform may rewrite at any moment.
type tokenFile struct {
	path string

	mu        sync.Mutex // covers the rest
	last      string     // the token last read
	rewritten bool       // it is workload identity's, or has been seen to change
}

// read returns the token. A file that has been read before and now cannot be
// is taken to be in the middle of a rewrite.
func (f *tokenFile) read() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	assertion, err := readValue(f.path)
	if err != nil {
		err = fmt.Errorf("the OIDC token file (%s or %s): %w", varOIDCTokenFile.names[0], federatedTokenFile, err)
		if f.last == "" {
			err = markFileError(err)
		}
		return "", err
	}
	f.rewritten = f.rewritten || f.last != "" && f.last != assertion
	f.last = assertion
	return assertion, nil
}

// mayMend reports whether refusal is worth a retry: the file no longer holds
// what it did before the exchange, or its token has run out and a platform is
// known to rewrite it.
func (f *tokenFile) mayMend(refusal reply, before string) bool {
	now, _ := readValue(f.path) // an error is a change too
	f.mu.Lock()
	defer f.mu.Unlock()
	return now != before || f.rewritten && refusal.diagnose().Meaning == aadsts.AssertionEnded
}
