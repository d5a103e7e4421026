package google

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	loginHint     = `run "gcloud auth application-default login"`
	assertionHint = "log in again to the identity provider that the credentials file names"
)

// A source chooses the credentials for each fetch, and keeps to one identity.
type source struct {
	config Config

	// The Renewer makes one fetch at a time, but one that it has abandoned may
	// still be running.
	login         atomic.Pointer[login]
	lastWarning   atomic.Pointer[string]
	refreshTokens refreshTokens
	federations   federations
}

// A login is the credentials in use.
type login struct {
	file         *adc.File // nil for the metadata server
	quotaProject string
	universe     string
	identity     identity // zero until a fetch has worked
}

func newSource(config Config) (*source, error) {
	config, err := config.normalized()
	if err != nil {
		return nil, err
	}
	file, err := config.file()
	if err == nil && file != nil {
		err = checkFile(file, config)
	}
	if err != nil {
		return nil, err
	}
	config.CredentialsJSON = nil // the caller's, to reuse or wipe
	s := &source{config: config}
	s.federations.exchanger.Hint, s.federations.files = assertionHint, map[assertionFile]workload.Assertion{}
	s.use(file, file.Universe(), identity{})
	return s, nil
}

func (s *source) String() string {
	if s.config.Impersonate != "" {
		return "google " + s.config.Impersonate
	}
	return "google"
}

func (s *source) use(file *adc.File, universe string, id identity) {
	s.login.Store(&login{file, s.config.quotaProject(file), universe, id})
}

func (s *source) Token(ctx context.Context) (tokensource.Token[string], error) {
	var none tokensource.Token[string]
	held := s.login.Load()
	if held.file == nil && held.identity == (identity{}) {
		file, err := findDefault(ctx)
		if err != nil {
			return none, err
		}
		s.use(file, file.Universe(), identity{})
		return s.fetchAs(ctx, file, identity{})
	}

	changed, unusable := reread(held.file)
	if changed != nil {
		token, err := s.fetchAs(ctx, changed, held.identity)
		if !tokensource.IsFatal(err) {
			return token, err
		}
		unusable = err
	}
	token, err := s.fetchAs(ctx, held.file, held.identity)
	if err != nil {
		return none, alsoUnusable(err, unusable, held.identity)
	}
	s.warn(ctx, unusable)
	return token, nil
}

// findDefault is for a source that has no credentials yet. It returns a nil
// file for the metadata server.
func findDefault(ctx context.Context) (*adc.File, error) {
	file, err := adc.Find()
	switch {
	case file != nil || err != nil:
		return file, tokensource.Permanent(err)
	case hasMetadataServer(ctx):
		return nil, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	default:
		return nil, &tokensource.ExpiredTokenError{
			Err:  errors.New("found no credentials file and no metadata server"),
			Hint: loginHint + " or set " + adc.Variable,
		}
	}
}

// reread returns what is now in the place of held, or nil if that is the same.
func reread(held *adc.File) (*adc.File, error) {
	if held == nil || held.Path == "" {
		return nil, nil
	}
	file, err := adc.Read(held.Path)
	if err != nil || bytes.Equal(file.JSON, held.JSON) {
		return nil, err
	}
	return file, nil
}

// fetchAs gets a token with file and, if that is the identity pinned, adopts it.
func (s *source) fetchAs(ctx context.Context, file *adc.File, pinned identity) (tokensource.Token[string], error) {
	var none tokensource.Token[string]
	id := identityOf(file)
	if err := pinned.checkSame(id, file); err != nil {
		return none, err
	}
	held := s.login.Load()
	f := &fetch{source: s, worked: pinned != identity{}, universe: held.universe}
	if file != nil {
		f.universe = file.Universe()
	}
	token, err := f.token(ctx, file)
	if err != nil {
		return none, err
	}
	if id.kind == adc.WorkforceUser && file.TokenInfoURL != "" && (file != held.file || pinned.subject == "") {
		// With nobody to compare to, a failure only leaves the question for the next renewal.
		if f.user.Subject, err = f.workforceUser(ctx, file, f.own); err != nil && pinned.subject != "" {
			return none, fmt.Errorf("asking whose login %s is: %w", file.Name, err)
		}
	}
	id = id.withUser(f.user)
	if err := pinned.checkSame(id, file); err != nil {
		return none, err
	}
	s.use(file, f.universe, id.filledFrom(pinned))
	return token, nil
}

// alsoUnusable adds to err, which the held credentials gave, why the file on
// disk did not help.
func alsoUnusable(err, unusable error, pinned identity) error {
	var ended *tokensource.ExpiredTokenError
	if errors.As(unusable, &ended) {
		unusable = ended.Err
	}
	switch {
	case unusable == nil || !tokensource.IsFatal(err):
		return err
	case !errors.As(err, &ended):
		return fmt.Errorf("%w; and the file has changed: %s", err, unusable.Error())
	}
	hint := ended.Hint
	if pinned.kind == adc.User && pinned.name != "" {
		hint += " as " + pinned.name
	}
	return &tokensource.ExpiredTokenError{Err: fmt.Errorf("%w; and the file has changed: %s", ended.Err, unusable.Error()), Hint: hint}
}

// warn says why the file on disk is not in use, once for each reason.
func (s *source) warn(ctx context.Context, unusable error) {
	if unusable == nil {
		s.lastWarning.Store(nil)
		return
	}
	reason := unusable.Error()
	if last := s.lastWarning.Swap(&reason); last == nil || *last != reason {
		tokensource.Logger(ctx).WarnContext(ctx, "the Google credentials file has changed; keeping to what it held before", "error", unusable)
	}
}
