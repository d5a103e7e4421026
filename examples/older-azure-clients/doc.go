// Package older shows how clients that are not built on azcore use an
// azure.Credential. Copy autorest.go or hashicorp.go, and rewind.go.
//
// It is a module of its own, so that neither client becomes a dependency of
// credfresh. Each function takes the Renewer for the client's scope:
//
//	renewer := cred.Renewer(policy.TokenRequestOptions{Scopes: []string{"https://management.azure.com/.default"}})
package older
