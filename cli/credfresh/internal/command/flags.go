package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// A text is a flag's value that cannot be empty. An unset shell variable would
// otherwise select the default, which may be another identity.
type text string

func (t *text) Set(value string) error {
	if *t = text(strings.TrimSpace(value)); *t == "" {
		return errors.New("it is empty")
	}
	return nil
}

func (t *text) Type() string   { return "string" }
func (t *text) String() string { return string(*t) }

// flagFromEnv gives a flag that was not typed the value of its variable, such as
// CREDFRESH_STOP_BEFORE. An empty variable counts as none.
func flagFromEnv(cmd *cobra.Command, name string) error {
	variable := "CREDFRESH_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	flag, value := cmd.Flags().Lookup(name), strings.Trim(os.Getenv(variable), " \t\r\n\"'")
	if flag.Changed || value == "" {
		return nil
	}
	if err := flag.Value.Set(value); err != nil {
		return fmt.Errorf("cannot use %s=%q: %w", variable, value, err)
	}
	return nil
}

// A duration is a flag's value that cannot be negative.
type duration time.Duration

func durationFlag(cmd *cobra.Command, value *time.Duration, name string, initial time.Duration, usage string) {
	*value = initial
	cmd.Flags().Var((*duration)(value), name, usage)
}

func (d *duration) Set(typed string) error {
	value, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(typed), "")))
	if err != nil || value < 0 {
		return errors.New("want a length of time with its unit (h, m or s), such as 90s, 10m or 1h30m")
	}
	*d = duration(value)
	return nil
}

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // which keeps it out of the help
	}
	return brief(time.Duration(*d))
}

// brief writes d to the second, without units that are zero at its end.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}

// A choice is a flag's value that is one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func formatFlag(cmd *cobra.Command, value *string, usage string, allowed ...string) {
	cmd.Flags().Var(choice{value, allowed}, "format", strings.Join(allowed, ", ")+" "+usage)
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice) Set(typed string) error {
	word := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(typed)), "_", "-")
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = word
	return nil
}

func (c choice) Type() string   { return "FORMAT" }
func (c choice) String() string { return *c.value }
