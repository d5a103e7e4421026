package aws

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"time"

	"github.com/credfresh/credfresh/internal/terminal"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	// answerTime is the least that a person takes over a prompt.
	answerTime = 2 * time.Second

	// promptPause is for how long a process is not run after its prompt has
	// failed. Each run may lock an account sooner, or page somebody's phone.
	promptPause = 5 * time.Minute

	// promptedLifetime is assumed of undated keys that a person had to answer
	// for, which would otherwise be asked for every few minutes.
	promptedLifetime = 12 * time.Hour
)

// promptWords match a process that asks a person for something, or rejects the answer.
var promptWords = regexp.MustCompile(`(?i)\b(enter|wrong|invalid|incorrect)( \w+){0,3} (code|otp|pin|password|passphrase)\b|` +
	`\b(mfa|otp|device|verification|user)[ _-]?code\b|\b(code|password|passphrase|pin): ?"|\b(open|visit) https?://|` +
	`\b(in|open|use) (a|the|your)( \w+)? browser\b|\btouch your\b|/dev/tty\b`)

// mayHavePrompted reports whether a run was long enough for a person to have
// answered on the terminal, where nothing that is said can be seen from here.
func mayHavePrompted(took time.Duration) bool {
	return took >= answerTime && terminal.Present()
}

// promptFailed reports whether a process failed after asking a person for something.
func promptFailed(ctx context.Context, err error, took time.Duration) bool {
	switch {
	case promptWords.MatchString(err.Error()):
		return true
	case ctx.Err() == nil && (tokensource.IsFatal(err) || errors.As(err, new(net.Error))):
		return false // it said what was wrong
	}
	return mayHavePrompted(took)
}

// afterFailedPrompt ends the callers' wait, and keeps the Renewer from asking again soon.
func afterFailedPrompt(err error, profile string) error {
	if ended := new(tokensource.ExpiredTokenError); errors.As(err, &ended) && ended.Err != nil {
		err = ended.Err
	}
	advice := "log in with its tool"
	if !terminal.Present() {
		advice += ", since there is no terminal to ask on"
	}
	return tokensource.RetryAfter(&tokensource.ExpiredTokenError{
		Err:  err,
		Hint: fmt.Sprintf("the credential_process of profile %q seems to need an answer, so it is not run again for %.0f minutes: %s", profile, promptPause.Minutes(), advice),
	}, promptPause)
}
