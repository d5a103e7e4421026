package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/credfresh/credfresh/internal/aadsts"
)

// A person pastes these commands into a shell, so they hold nothing that a shell reads.
var (
	knownLogin  = says(`\b((?:az|azd auth|aws(?: sso)?|gcloud auth(?: application-default)?) login)\b`)
	quotedLogin = says("['\"`]" + `([a-z][\w-]{0,30}(?: [a-z-]{1,30}){0,2} (?:login|signin|authenticate)(?: --profile \w[\w.-]{0,60})?)` + "['\"`]")
	tenantFlag  = says(` --tenant [\w.-]+`)

	// az names a scope even where the whole login is over, and then a plain
	// login gets the one for Resource Manager anyway.
	resourceManagerScope = says(` --scope https://management\.[\w.]+/+\.default$`)
	wholeLoginOver       = says(`(?i)(?:token|grant) has (?:expired|been revoked)`)
)

// loginHint says how to log in again. known is the hint of the symptom, if any.
func (p Program) loginHint(known, stderr string) string {
	hint := cmp.Or(p.Hint, known, toolHints[p.tool()])
	if hint == "" {
		for _, match := range [][]string{quotedLogin().FindStringSubmatch(stderr), knownLogin().FindStringSubmatch(stderr)} {
			if match != nil {
				hint = cmp.Or(hint, fmt.Sprintf("run %q", match[1]))
			}
		}
	}
	if advised := aadsts.AzdLogin(stderr); advised != "" && hint == hintAzd {
		return fmt.Sprintf("run %q", advised)
	}
	if tenant := tenantFlag().FindString(hint); strings.Replace(hint, tenant, "", 1) == hintAz {
		return fmt.Sprintf("run %q", azLogin(stderr, tenant))
	}
	return cmp.Or(hint, "log in again")
}

// azLogin returns the command that az advises, with the tenant flag if it has
// none. Without the scope that az names, a login that lacked a second factor
// for that scope would lack it again.
func azLogin(stderr, tenant string) string {
	flags := strings.TrimPrefix(aadsts.AzLogin(stderr), "az login")
	if wholeLoginOver().MatchString(stderr) {
		flags = resourceManagerScope().ReplaceAllString(flags, "")
	}
	if !tenantFlag().MatchString(flags) {
		flags = tenant + flags
	}
	return "az login" + flags
}
