// Package oauth connects OAuth 2 issuers and golang.org/x/oauth2 to a
// [tokensource.Renewer].
//
// Pick a Source and give it to [tokensource.New]:
//
//   - [ClientCredentials] for a service with a client secret;
//   - [StoredLogin] for a person's login, which outlasts the process and which
//     many processes can share, or [RefreshToken] to keep one in memory only;
//   - [TokenExchange] to trade a workload's token for another (RFC 8693);
//   - [FromFunc] or [FromTokenSource] for whatever else x/oauth2 can fetch.
//
// Then send requests through [NewClient], or give [TokenSource] to a library
// that wants an [oauth2.TokenSource].
//
// An issuer's invalid_grant is a [*tokensource.ExpiredTokenError], and errors
// of configuration such as invalid_client are [tokensource.Permanent]. All
// else is retried, including any reply that is not OAuth. [errors.As] finds
// the issuer's status and code as an [*oauth2.RetrieveError] with no Body.
package oauth
