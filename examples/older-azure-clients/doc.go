// Package older shows how a go-autorest client uses an azure.Credential. Copy
// autorest.go and rewind.go. For hashicorp/go-azure-sdk, use the module
// azure/authorizer.
//
// It is a module of its own, so that go-autorest does not become a dependency of
// credfresh. [UseWithAutorest] takes the Renewer for the client's scope:
//
//	renewer := cred.Renewer(policy.TokenRequestOptions{Scopes: []string{"https://management.azure.com/.default"}})
package older
