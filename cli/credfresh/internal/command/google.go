package command

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/tokensource"
)

// googleFile returns the credentials file, or nil for the metadata server. It
// reads it once, since it may be a pipe.
var googleFile = sync.OnceValues(adc.Find)

func (s *source) googleLogin(options ...tokensource.Option) (credential[string], error) {
	file, err := googleFile()
	if err != nil {
		return credential[string]{}, tokensource.Permanent(fmt.Errorf("google: %w", err))
	}
	config := google.Config{Scopes: []string{s.scope}}
	if s.azure {
		config.Scopes = nil // the flag is Azure's
	}
	if file != nil && file.Path == "" {
		config.CredentialsJSON = file.JSON
	}
	login, err := google.NewCredential(config, s.options(options)...)
	if err != nil {
		return credential[string]{}, err
	}
	return credential[string]{Renewer: login.Renewer()}, nil
}

// googleIdentity lists what decides whose token --google gets, for the cache.
// Only federation depends on the folder, where its file or program may be.
func (s *source) googleIdentity() (args []string, local bool) {
	args = []string{s.scope}
	for file, _ := googleFile(); file != nil; file = file.Source { // the fetch reports a bad file
		args = append(args, fmt.Sprintf("%x", sha256.Sum256(file.JSON)), file.AssertionSource.File)
		local = local || file.Type == adc.Federation
	}
	return args, local
}
