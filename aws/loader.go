package aws

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/internal/awsfile"
)

// A loader loads the SDK's configuration again and again. It remembers what
// the options and the environment said at the start, so that a program which
// later changes its environment does not change who it is.
type loader struct {
	options   config.LoadOptions
	caBundle  []byte // options.CustomCABundle, which can be read only once
	env       config.EnvConfig
	envExpiry expiryHint
}

func newLoader(optFns []func(*config.LoadOptions) error) (*loader, error) {
	l := &loader{envExpiry: expiryHintInEnvironment()}
	for _, apply := range optFns {
		if err := apply(&l.options); err != nil {
			return nil, err
		}
	}
	var err error
	if l.env, err = config.NewEnvConfig(); err != nil {
		return nil, err
	}
	o := &l.options
	if o.CustomCABundle != nil {
		if l.caBundle, err = io.ReadAll(o.CustomCABundle); err != nil {
			return nil, fmt.Errorf("reading the CA bundle: %w", err)
		}
	}
	o.SharedConfigFiles = chooseFiles(o.SharedConfigFiles, l.env.SharedConfigFile, config.DefaultSharedConfigFiles)
	o.SharedCredentialsFiles = chooseFiles(o.SharedCredentialsFiles, l.env.SharedCredentialsFile, config.DefaultSharedCredentialsFiles)
	if !l.env.Credentials.HasKeys() && l.env.WebIdentityTokenFilePath == "" {
		// Naming the profile would otherwise put it ahead of those two.
		o.SharedConfigProfile = cmp.Or(o.SharedConfigProfile, l.env.SharedConfigProfile)
	}
	return l, nil
}

// chooseFiles returns absolute paths, since the program may change its directory.
func chooseFiles(option []string, variable string, standard []string) []string {
	paths := standard
	switch {
	case option != nil:
		paths = option
	case variable != "":
		paths = []string{variable}
	}
	paths = slices.Clone(paths)
	for i, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil {
			paths[i] = absolute
		}
	}
	return paths
}

// source returns the Source of the keys that l's configuration leads to.
func (l *loader) source() namedSource {
	switch {
	case l.options.Credentials != nil:
		return newProviderSource(l.options.Credentials)
	case l.options.SharedConfigProfile == "" && l.env.Credentials.HasKeys():
		return &environmentSource{keys: exportedKeys(l.env), expiry: l.envExpiry}
	}
	return newChain(l)
}

func (l *loader) profile() string {
	return cmp.Or(l.options.SharedConfigProfile, l.env.SharedConfigProfile, config.DefaultSharedConfigProfile)
}

func (l *loader) files() sharedFiles {
	return sharedFiles{credentials: l.options.SharedCredentialsFiles, config: l.options.SharedConfigFiles}
}

// load reads the shared files anew and builds new providers, whose caches are
// empty. adjust may change a copy of the options.
func (l *loader) load(ctx context.Context, adjust func(*config.LoadOptions)) (awssdk.Config, error) {
	files := l.files()
	paths := files.all()
	if l.caBundle == nil {
		paths = append(paths, l.env.CustomCABundle) // which the SDK reads at each load too
	}
	if err := awsfile.Check(paths...); err != nil {
		return awssdk.Config{}, err
	}
	cfg, err := l.loadFrom(ctx, files.config, adjust)
	if err != nil {
		// Only now, so that a program which the SDK can load stays who it was.
		if plain, _ := files.respell(); plain != "" { // with no such file, the error names the header
			defer os.Remove(plain)
			cfg, err = l.loadFrom(ctx, slices.Concat([]string{plain}, files.config), adjust)
		}
	}
	if err != nil {
		return awssdk.Config{}, fmt.Errorf("%w (%s)", err, files.describe(l.profile()))
	}
	return cfg, nil
}

func (l *loader) loadFrom(ctx context.Context, configFiles []string, adjust func(*config.LoadOptions)) (awssdk.Config, error) {
	return config.LoadDefaultConfig(ctx, func(o *config.LoadOptions) error {
		*o = l.options
		o.SharedConfigFiles = configFiles
		if l.caBundle != nil {
			o.CustomCABundle = bytes.NewReader(l.caBundle)
		}
		adjust(o)
		return nil
	})
}

// respelled reports whether load needed plain headers to make cfg.
func (l *loader) respelled(cfg awssdk.Config) bool {
	return slices.ContainsFunc(cfg.ConfigSources, func(source any) bool {
		options, ok := source.(config.LoadOptions)
		return ok && len(options.SharedConfigFiles) > len(l.options.SharedConfigFiles)
	})
}
