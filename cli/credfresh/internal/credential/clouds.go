package credential

import "context"

// An AWSLogin says how AWS keys relate to the user's profiles.
type AWSLogin struct {
	Profile string // the profile whose settings apply
	Chosen  bool   // a setting or a variable names Profile
	Region  string // outranks Profile's

	// Origin says whether the keys are Profile's own.
	Origin AWSOrigin

	// OpenProfile opens any profile as a program would find it without us. It never prompts.
	OpenProfile func(ctx context.Context, name string) (*Credential, error)
}

// An AWSOrigin is where AWS keys come from.
type AWSOrigin int

// The origins of AWS keys.
const (
	FromProfile     AWSOrigin = iota // they are the profile's own, or the user gave them its name
	FromEnvironment                  // variables outrank the profile
	FromRole                         // a role that the profile does not name
)

// An AzureLogin has a credential for each scope.
type AzureLogin struct {
	TenantID, ClientID, SubscriptionID string // where they are known

	Stated  bool // the settings name the application, whatever the environment says
	IsCLI   bool // it is the login that az has
	Managed bool // it is a managed identity, and the machine may have others

	// Open returns the credential for a scope. If Managed is set, identity may be the
	// client ID or the resource ID of another managed identity. It does no I/O.
	Open func(scope, identity string) (*Credential, error)
}

// A GoogleLogin is what a program would have learnt from a Google login.
type GoogleLogin struct {
	QuotaProject, Universe string
	Project                func(context.Context) string

	// OwnLogins are the variables that give Terraform another identity than other programs get.
	OwnLogins []string

	// Open returns the credential for some scopes. It is nil if all get the same token.
	Open func(scopes []string) (*Credential, error)
}
