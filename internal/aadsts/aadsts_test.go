package aadsts_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/tokensource"
)

func TestOnlyTheFirstWholeNumberCounts(t *testing.T) {
	for text, want := range map[string]aadsts.Meaning{
		"ERROR: AADSTS70008: idle":       aadsts.LoginEnded,
		"AADSTS7000222, then AADSTS5003": aadsts.SecretEnded,
		"(AADSTS700024)":                 aadsts.AssertionEnded,
		"AADSTS7000215":                  aadsts.Misconfigured,
		"AADSTS90033":                    aadsts.Transient,
		"AADSTS50196":                    aadsts.Throttled,
		"AADSTS700089":                   aadsts.Unknown,
		"AADSTS700080000000000000000000": aadsts.Unknown,
		"70008":                          aadsts.Unknown,
	} {
		assert.Equal(t, want, aadsts.Diagnose(text).Meaning, text)
	}
}

func mark(text, logIn string) error { return aadsts.Diagnose(text).Mark(errors.New(text), logIn) }

func TestWhatANewLoginMendsEndsTheLogin(t *testing.T) {
	texts := []string{"Account has previously been signed out. Status: Response_Status.Status_AccountUnusable"}
	for _, number := range []int{70000, 50135, 50144, 51006, 53000, 50131, 50005, 53001, 53004} {
		texts = append(texts, fmt.Sprint("AADSTS", number))
	}
	for _, text := range texts {
		assert.Equal(t, &tokensource.ExpiredTokenError{Err: errors.New(text), Hint: "log in"}, mark(text, "log in"))
	}
}

func TestAnApplicationsOwnerGetsAdviceThatTheyCanFollow(t *testing.T) {
	for _, tc := range []struct {
		text, advice string
		ended        bool
	}{
		{"AADSTS700027: Invalid signature. [Reason - The key used is expired.]", "register a new certificate", true},
		{"AADSTS700027: Invalid signature. [Reason - The key was not found.]", "certificate is registered", false},
		{"AADSTS53003", "which access policy", false},
		{"AADSTS501051", "assign an app role", false},
		{"AADSTS50131", "sign-in log", true},
	} {
		err := mark(tc.text, "")
		assert.True(t, tokensource.IsFatal(err), tc.text)
		assert.Equal(t, tc.ended, tokensource.NeedsLogin(err), tc.text)
		assert.ErrorContains(t, err, tc.advice)
		assert.NotContains(t, err.Error(), "log in again")
	}
}

func TestAToolNeedsBothANewSecretAndANewLogin(t *testing.T) {
	assert.ErrorContains(t, mark("AADSTS7000222", "log in"), "new client secret for the application; then log in")
}

func TestAzsAdviceKeepsItsScopeAndNothingThatAShellReads(t *testing.T) {
	for text, want := range map[string]string{
		"Please run 'az login' to setup account.":                             "az login",
		"Please run:\r\naz login --scope https://a.test//.default\r\n":        "az login --scope https://a.test//.default",
		"az login, or\naz login --tenant \"t\" --scope \"api://a/.default\"":  "az login --tenant t --scope api://a/.default",
		"az logout\naz login --claims-challenge 'e30='":                       "az login --claims-challenge e30=",
		"az login --scope api://a/.default. Then try again.":                  "az login --scope api://a/.default",
		"az login --scope a;reboot":                                           "az login --scope a",
		"az login --scope $(reboot)":                                          "az login",
		"az login --service-principal --password secret --scope api://a/read": "az login",
		"azd auth login": "",
	} {
		assert.Equal(t, want, aadsts.AzLogin(text), text)
	}
}

func FuzzErrorText(f *testing.F) {
	f.Add(`AADSTS50076 az login --tenant "t" --scope 'a'`)
	f.Add("AADSTS70002: AADSTS70008: run `azd auth login --scope a`")
	f.Fuzz(func(t *testing.T, text string) {
		assert.Regexp(t, `^[\w .:/+=-]*$`, aadsts.AzLogin(text)+aadsts.AzdLogin(text))
		if number := aadsts.Diagnose(text).Number; number != 0 {
			assert.Contains(t, text, strconv.Itoa(number))
		}
	})
}
