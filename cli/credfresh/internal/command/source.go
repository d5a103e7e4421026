package command

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/cli/credfresh/internal/cache"
	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
	"github.com/credfresh/credfresh/tokensource"
)

// source holds the flags that say where a credential comes from.
type source struct {
	awsFlags
	azure, google, gcloud bool
	scope                 string
	command               string
	words                 []string // of command

	assumed, retryFor time.Duration
	observer          func(tokensource.Event) // optional, for every Renewer
}

// addClouds adds the flags of the sources that every subcommand takes.
func (s *source) addClouds(cmd *cobra.Command, retryFor time.Duration) {
	flags := cmd.Flags()
	flags.SortFlags = false
	s.addAWSFlags(cmd)
	flags.BoolVar(&s.azure, "azure", false, "use the Azure login in ARM_* or AZURE_* variables, or else az's")
	flags.BoolVar(&s.google, "google", false, "use Google's Application Default Credentials")
	flags.Var((*text)(&s.scope), "scope", "the token's `SCOPE`, for --azure (default Resource Manager) or else --google (default cloud-platform)")
	durationFlag(cmd, &s.assumed, "assume-lifetime", 2*time.Minute, "how long to trust a credential that states no expiry")
	durationFlag(cmd, &s.retryFor, "retry-for", retryFor, "how long to retry an issuer that is out of reach")
}

// addAll adds the flags of every source, for a subcommand that takes one.
func (s *source) addAll(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.gcloud, "gcloud", false, "use gcloud's login")
	cmd.Flags().Var((*text)(&s.command), "command", "use the token that the command `LINE` prints; no shell runs it")
	s.addClouds(cmd, 5*time.Second)
}

// validate checks the flags that depend on others.
func (s *source) validate() error {
	if s.azure {
		s.scope = fullScope(s.scope)
	}
	switch {
	case s.scope != "" && !s.azure && !s.google:
		return errors.New("--scope needs --azure or --google")
	case s.assumed < time.Second:
		return errors.New("--assume-lifetime must be at least 1s")
	}
	return s.validateAWS()
}

// validateOne checks that the flags name exactly one source.
func (s *source) validateOne() error {
	count := 0
	for _, given := range []bool{s.aws, s.azure, s.google, s.gcloud, s.command != ""} {
		if given {
			count++
		}
	}
	if count != 1 {
		return errors.New("give exactly one of --aws, --azure, --google, --gcloud and --command")
	}
	if len(s.profiles) > 1 {
		return errors.New("give one --aws-profile; only exec and serve take several")
	}
	return cmp.Or(s.splitCommand(), s.validate())
}

func (s *source) splitCommand() (err error) {
	if s.command != "" {
		if s.words, err = words.Split(s.command); err != nil {
			return fmt.Errorf("cannot use --command: %w", err)
		}
	}
	return nil
}

// identity describes the one source that the flags name.
func (s *source) identity() cache.Identity {
	id := cache.Identity{Assumed: s.assumed}
	switch {
	case s.aws:
		id.Source, id.Args, id.Local = "aws", s.awsArgs(), s.awsRunsProgram()
	case s.azure:
		id.Source, id.Args = "azure", []string{s.scope}
	case s.google:
		id.Source = "google"
		id.Args, id.Local = s.googleIdentity()
	case s.gcloud:
		id.Source = "gcloud"
	default:
		id.Source, id.Args, id.Local = "command", s.words, true
	}
	return id
}

func (s *source) options(more []tokensource.Option) []tokensource.Option {
	if s.observer != nil {
		more = append(more, tokensource.WithObserver(s.observer))
	}
	return append(more, tokensource.WithAssumedLifetime(s.assumed), tokensource.WithRetryBudget(s.retryFor))
}

// bearer returns the credential of a source other than AWS.
func (s *source) bearer(options ...tokensource.Option) (credential[string], error) {
	switch {
	case s.azure:
		login, err := s.azureLogin(options...)
		if err != nil {
			return credential[string]{}, err
		}
		return login.credential(cmp.Or(s.scope, login.defaultScope)), nil
	case s.google:
		return s.googleLogin(options...)
	case s.gcloud:
		return credential[string]{Renewer: tokensource.New(cli.GCloud(cli.GCloudOptions{}), s.options(options)...)}, nil
	default:
		return credential[string]{Renewer: tokensource.New(cli.Command(s.words[0], s.words[1:]...), s.options(options)...)}, nil
	}
}
