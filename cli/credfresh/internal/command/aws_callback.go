package command

import (
	"encoding/hex"
	"os"
	"runtime"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
)

// newAWSCallback returns the credential_process of the profiles that we serve.
func newAWSCallback() *cobra.Command {
	return &cobra.Command{
		Use:    profiles.CallbackCommand + " [PROFILE-IN-HEX]",
		Hidden: true,
		Args:   cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			profile, err := hex.DecodeString(strings.Join(args, ""))
			if err != nil {
				return err
			}
			token, err := endpoint.AWSKeys(cmd.Context(), os.Getenv(childenv.AWSEndpointVariable), os.Getenv(childenv.AWSSecretVariable), string(profile))
			if err != nil {
				return &ending{code: 1, err: err} // the run that serves it has the exit code that counts
			}
			return failure(output.CredentialProcess(cmd.OutOrStdout(), token))
		},
	}
}

// callbackLine returns the command that gets a profile's keys. The name is in
// hex because the SDKs split the line by three sets of rules.
func callbackLine(executable, profile string) string {
	switch {
	case !strings.ContainsFunc(executable, needsQuotes):
	case runtime.GOOS == "windows":
		executable = `"` + executable + `"`
	default:
		executable = words.Quote(executable)
	}
	return strings.TrimSpace(executable + " " + profiles.CallbackCommand + " " + hex.EncodeToString([]byte(profile)))
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.:/"+string(os.PathSeparator), r)
}
