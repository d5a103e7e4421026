package aadsts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/aadsts"
)

func TestOnlyTheFirstWholeNumberCounts(t *testing.T) {
	for text, want := range map[string]aadsts.Meaning{
		"ERROR: AADSTS70008: idle":       aadsts.LoginEnded,
		"AADSTS7000222, then AADSTS5003": aadsts.SecretEnded,
		"(AADSTS700024)":                 aadsts.AssertionEnded,
		"AADSTS7000215":                  aadsts.Misconfigured,
		"AADSTS90033":                    aadsts.Passing,
		"AADSTS50196":                    aadsts.Throttled,
		"AADSTS700089":                   aadsts.Unknown,
		"AADSTS700080000000000000000000": aadsts.Unknown,
		"70008":                          aadsts.Unknown,
	} {
		assert.Equal(t, want, aadsts.Of(aadsts.In(text)), text)
	}
}
