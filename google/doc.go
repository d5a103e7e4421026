// Package google keeps a Google Cloud credential fresh for as long as a job
// runs, and stops with one typed error when it cannot.
//
// The zero [Config] finds Application Default Credentials: a user's login, a
// service account key, identity federation, impersonation or the metadata
// server.
//
//	credential, err := google.NewCredential(google.Config{})
//	...
//	client, err := storage.NewClient(ctx, option.WithHTTPClient(credential.Client()))
//
// Give Google's clients [Credential.Client] and not a token source. They put a
// cache of their own in front of a source, and never replay a refused request.
// For gRPC, give [Credential.Renewer] to the module tokensource/grpcauth.
//
// # Errors
//
// A user's login that has ended, and a federation's assertion that has run out,
// give a [*tokensource.ExpiredTokenError] that says what to do. Any other "no"
// from Google is permanent, and everything else is retried.
//
// Two kinds of "no" are retried too, if the credential has worked before. One is
// a 404 from the metadata server. The other is the refusal of an assertion from
// a file, which its platform may be rewriting. The platform gets 20 seconds, or
// an eighth of what the token has left if that is less.
package google
