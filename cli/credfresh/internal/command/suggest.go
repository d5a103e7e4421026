package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// suggestFlag adds to the error for an unknown flag those that may have been
// meant: near spellings, and longer names such as --aws-profile for --profile.
func suggestFlag(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	// Terraform's users are used to one dash before a long name.
	typed, _, _ := strings.Cut(cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), "=")
	if unknown.GetSpecifiedShortnames() != "" && len(typed) < 3 {
		return err
	}
	// Cobra measures spellings only for subcommands, so each flag poses as one.
	names := &cobra.Command{SuggestionsMinimumDistance: 2}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		names.AddCommand(&cobra.Command{Use: flag.Name, SuggestFor: strings.Split(flag.Name, "-"), Run: func(*cobra.Command, []string) {}})
	})
	meant := slices.Compact(names.SuggestionsFor(typed))
	if len(meant) == 0 {
		return err
	}
	return fmt.Errorf("%w; did you mean --%s?", err, strings.Join(meant, " or --"))
}
