// Package azure keeps Microsoft Entra tokens fresh for the Azure SDK.
//
// [NewCredential] logs in the ways that Terraform does, and [Wrap] takes a
// credential that you already have. Give a client the result and its
// [Credential.Policy]:
//
//	options := &arm.ClientOptions{}
//	options.PerRetryPolicies = []policy.Policy{cred.Policy()}
//	client, err := armresources.NewClient(subscription, cred, options)
//
// The Credential renews tokens in the background, 20 minutes before they
// expire, and rides out an outage of Entra for as long as its token lasts. The
// Policy replays a request whose token was refused as expired. What neither can
// mend ends in a [*tokensource.ExpiredTokenError], which says what to do.
//
// For clients that are not built on azcore, [Credential.Renewer] gives the
// [tokensource.Renewer] beneath.
package azure
