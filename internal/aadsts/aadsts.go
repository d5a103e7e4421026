// Package aadsts knows what the numbers in Microsoft Entra's errors mean, and
// what to do about each.
//
// Microsoft may change the numbers, so they only refine what the status of a
// reply says. They stand alone in the words of a command, which has no status.
package aadsts

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/tokensource"
)

// A Meaning is what a number says about a login.
type Meaning int

// The meanings.
const (
	Unknown          Meaning = iota
	Transient                // try again
	Throttled                // try again, after a pause
	LoginEnded               // a person must log in again
	SecretEnded              // the client secret has expired
	CertificateEnded         // the client certificate has expired
	AssertionEnded           // the OIDC token has expired
	Misconfigured            // no login helps until a setting is changed
)

// ThrottlePause is how long to leave Entra alone if it throttles and names no pause.
const ThrottlePause = 30 * time.Second

// A Diagnosis is what one of Entra's errors amounts to.
type Diagnosis struct {
	Number  int // 0 if there is none
	Meaning Meaning
	Advice  string // what to do besides logging in again, if anything
}

var (
	numberPattern = pattern.Lazy(`AADSTS(\d{1,9})\b`)
	// Entra gives one number to every fault of a certificate.
	keyExpired = pattern.Lazy(`(?i)key used is expired|certificate[^.]* (?:is|has) expired`)
	// Windows' account broker answers in Entra's place, with a status and no number.
	brokerNeedsLogin = pattern.Lazy(`\bStatus_(?:AccountUnusable|AccountNotFound|InteractionRequired|UserSwitch)\b`)
)

// Diagnose reads the first AADSTS number in text, which is an error's
// description or a command's standard error. One that only introduces a known
// number gives way to it.
func Diagnose(text string) Diagnosis {
	number := In(text)
	if number == badCredentials {
		rest := text[numberPattern().FindStringIndex(text)[1]:]
		if cause := In(rest); byNumber[cause].meaning != Unknown {
			number = cause
		}
	}
	row := byNumber[number]
	switch {
	case number == badCertificate && keyExpired().MatchString(text):
		return Diagnosis{number, CertificateEnded, "register a new certificate for the application"}
	case row.meaning == Unknown && brokerNeedsLogin().MatchString(text):
		return Diagnosis{Number: number, Meaning: LoginEnded}
	default:
		return Diagnosis{number, row.meaning, row.advice}
	}
}

// Mark marks err as a Source must, and adds the advice. logIn says how to log
// in again, and is empty for an application that has no such step.
func (d Diagnosis) Mark(err error, logIn string) error {
	switch d.Meaning {
	case LoginEnded, SecretEnded, CertificateEnded, AssertionEnded:
		hint := cmp.Or(d.Advice, logIn, adviceSignInLog)
		if d.Advice != "" && logIn != "" {
			hint += "; then " + logIn
		}
		return &tokensource.ExpiredTokenError{Err: err, Hint: hint}
	case Throttled:
		return tokensource.RetryAfter(err, ThrottlePause)
	}
	if d.Advice != "" {
		err = fmt.Errorf("%w; %s", err, d.Advice)
	}
	if d.Meaning == Misconfigured {
		return tokensource.Permanent(err)
	}
	return err
}

// In returns the first number in text, or 0.
func In(text string) int {
	match := numberPattern().FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1]) // nine digits always fit
	return number
}

const longestCommand = 1000

// A person pastes the command into a shell, so a value may hold nothing that a
// shell reads. A full stop after it ends the sentence.
var (
	azLogin  = pattern.Lazy(`\baz login(?: +--(?:tenant|scope|claims-challenge)` + flagValue + `){0,3}`)
	azdLogin = pattern.Lazy(`\bazd auth login(?: +--(?:tenant-id|scope)` + flagValue + `){0,3}`)
)

const flagValue = ` +["']?\w(?:[\w.:/+=-]*[\w/+=-])?["']?`

// AzLogin returns the fullest "az login" command that text advises, or "". It
// keeps the tenant, scope and claims, without which the new login would be
// refused as the old one was.
func AzLogin(text string) string { return fullestLogin(azLogin(), text) }

// AzdLogin is [AzLogin] for "azd auth login".
func AzdLogin(text string) string { return fullestLogin(azdLogin(), text) }

func fullestLogin(login *regexp.Regexp, text string) string {
	var fullest string
	for _, command := range login.FindAllString(text, -1) {
		if len(command) > len(fullest) && len(command) <= longestCommand {
			fullest = command
		}
	}
	return strings.Join(strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(fullest)), " ")
}
