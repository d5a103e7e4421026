package command

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/session"
)

// The defaults of --assume-lifetime, and of --retry-for where somebody waits for one answer.
const (
	defaultAssumed = 2 * time.Minute
	shortRetry     = 5 * time.Second
)

// A selection is the flags and the names that say which credentials a subcommand is about.
type selection struct {
	cmd       *cobra.Command
	shorthand *config.Flags
	path      config.Text
	options   session.Options

	file *config.File // once it has been read
}

// newSelection adds the flags to cmd, and has its arguments completed as names.
// serving says that programs will get the credentials through outlets.
func newSelection(cmd *cobra.Command, serving bool, retryFor time.Duration) *selection {
	s := &selection{cmd: cmd, options: session.Options{ForPrograms: serving}}
	cmd.Flags().SortFlags = false
	addConfigFlag(cmd, &s.path)
	s.shorthand = config.AddFlags(cmd.Flags(), serving)
	durationFlag(cmd, &s.options.Assumed, "assume-lifetime", defaultAssumed, "how long to trust a credential that states no expiry")
	durationFlag(cmd, &s.options.RetryFor, "retry-for", retryFor, "how long to retry an issuer that is out of reach")
	if serving {
		durationFlag(cmd, &s.options.Grace, "grace", 0, "if the login ends in mid-run, wait this long for a new one (or $CREDFRESH_GRACE)")
	}

	cmd.ValidArgsFunction = s.completeName
	for flag, list := range config.Completions {
		// This fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return matching(list(), prefix, nil), cobra.ShellCompDirectiveNoFileComp
		})
	}
	return s
}

func addConfigFlag(cmd *cobra.Command, path *config.Text) {
	cmd.Flags().Var(path, "config", "read named credentials from the file `PATH` (or $"+config.Variable+")")
}

func (s *selection) completeName(_ *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if specs, _ := s.shorthand.Specs(); specs == nil && s.load() == nil {
		return matching(s.file.Names(), prefix, given), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func matching(words []string, prefix string, given []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) || slices.Contains(given, word) })
}

func (s *selection) load() (err error) {
	if s.file == nil {
		s.file, err = config.Load(string(s.path))
	}
	return misconfigured(err)
}

// specs returns the credentials that the flags describe, or else those that are named. There is at least one.
func (s *selection) specs(names []string) ([]*credential.Spec, error) {
	specs, err := s.shorthandSpecs(names)
	switch {
	case err != nil || specs != nil:
		return specs, err
	case len(names) == 0:
		return nil, errors.New("name a credential from the configuration file, or give " + config.Choices)
	}
	if err := s.load(); err != nil {
		return nil, err
	}
	specs, err = s.file.Select(names)
	return specs, misconfigured(err)
}

// shorthandSpecs checks the flags, and returns the credentials that they describe, if any.
func (s *selection) shorthandSpecs(names []string) ([]*credential.Spec, error) {
	if s.cmd.Flags().Lookup("grace") != nil {
		if err := flagFromEnv(s.cmd, "grace"); err != nil {
			return nil, err
		}
	}
	if s.options.LifetimeStated = s.cmd.Flags().Changed("assume-lifetime"); s.options.Assumed < time.Second {
		return nil, errors.New("--assume-lifetime must be at least 1s")
	}
	specs, err := s.shorthand.Specs()
	if specs != nil && len(names) > 0 {
		return nil, errors.New("give names or flags such as " + specs[0].Label() + ", not both; describe that credential in the configuration file too")
	}
	return specs, err
}

// plan is specs for a subcommand that serves.
func (s *selection) plan(names []string) (session.Plan, error) {
	specs, err := s.specs(names)
	plan := session.Plan{Options: s.options, Specs: specs}
	if s.file != nil {
		plan.SecretVariables = s.file.SecretVariables()
	}
	// After a change of folder, a relative path would name no file, or one that a cloned repository brought.
	if path, err := config.Locate(""); err == nil && os.Getenv(config.Variable) != "" && os.Getenv(config.Variable) != path {
		plan.Variables = map[string]string{config.Variable: path}
	}
	return plan, err
}
