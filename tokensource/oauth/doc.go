// Package oauth connects OAuth 2 issuers and golang.org/x/oauth2 to a
// [tokensource.Renewer].
//
// Pick a Source and give it to [tokensource.New]:
//
//   - [ClientCredentials] for a service with a client secret or a private key;
//   - [StoredLogin] for a person's login, which outlasts the process and which
//     many processes can share, or [RefreshToken] to keep one in memory only;
//   - [TokenExchange] (RFC 8693) or [JWTBearer] (RFC 7523) to trade a workload's
//     token for another;
//   - [FromFunc] or [FromTokenSource] for whatever else x/oauth2 can fetch.
//
// Then send requests through [NewClient], or give [TokenSource] to a library
// that wants an [oauth2.TokenSource].
//
// A failure is judged by the structure of the reply, as by
// [tokensource.IssuerError]. A "no" to a refresh token, a person's password or
// a workload's token that has run out is a [*tokensource.ExpiredTokenError]. Any
// other "no" is [tokensource.Permanent], as is one whose code blames the client's
// settings. [errors.As] finds the issuer's status and code as an
// [*oauth2.RetrieveError] with no Body.
//
// A reply may be JSON or a form, whatever its Content-Type. expires_in may be
// quoted, have a fraction or hold a date, and counts from the start of the
// request. If it is missing or zero, a JWT's exp is used, or else a lifetime is
// assumed. refresh_in brings renewal forward.
package oauth
