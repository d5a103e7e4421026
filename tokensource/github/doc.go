// Package github keeps the tokens of a GitHub App fresh. They last an hour.
//
// [App] is the Source. Put its Renewer under a [tokensource.Transport], and give
// that to go-github or to any other HTTP client. git takes the token as the
// password of the user x-access-token.
package github
