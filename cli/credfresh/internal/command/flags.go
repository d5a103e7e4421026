package command

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
)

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
	flag.Changed = true
	return nil
}

// A duration is a flag's value that cannot be negative.
type duration time.Duration

func durationFlag(cmd *cobra.Command, value *time.Duration, name string, initial time.Duration, usage string) {
	*value = initial
	cmd.Flags().Var((*duration)(value), name, usage)
}

func (d *duration) Set(typed string) error {
	value, err := setting.ParseDuration(typed)
	if err != nil {
		return fmt.Errorf("it %w", err)
	}
	*d = duration(value)
	return nil
}

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // which keeps it out of the help
	}
	return message.Duration(time.Duration(*d))
}

// A choice is a flag's value that is one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func formatFlag(cmd *cobra.Command, value *string, usage string, allowed ...string) {
	cmd.Flags().Var(choice{value, allowed}, "format", "print in the format "+strings.Join(allowed[:len(allowed)-1], ", ")+" or "+allowed[len(allowed)-1]+" "+usage)
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice) Set(typed string) error {
	word, ok := setting.Choose(typed, c.allowed)
	if !ok {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = word
	return nil
}

func (c choice) Type() string   { return "FORMAT" }
func (c choice) String() string { return *c.value }
