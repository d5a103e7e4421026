package main

import (
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/credfresh/credfresh/tokensource"
)

// diagnose gives a login that has ended a diagnostic of its own, free of the
// SDK's wrapping, with what to do on a separate line.
func diagnose(summary string, err error) diag.Diagnostic {
	var expired *tokensource.ExpiredTokenError
	if !errors.As(err, &expired) {
		return diag.NewErrorDiagnostic(summary, err.Error())
	}
	summary = "The login has ended"
	if expired.Outage {
		summary = "The login service is out of reach"
	}
	what := *expired
	what.Hint = ""
	return diag.NewErrorDiagnostic(summary, what.Error()+"\n\nWhat to do: "+expired.Hint)
}
