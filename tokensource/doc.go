// Package tokensource keeps a credential fresh for as long as a job runs, and
// stops with one typed error when it cannot.
//
// A [Source] fetches a token once. A [Renewer] decides when to fetch, shares
// the result and says when to stop:
//
//	renewer := tokensource.New(cli.Azure(cli.AzureOptions{}))
//	client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer}}
//
// Start with [New], then use [Transport] for HTTP or [Renewer.Do] for any
// other client. [Group] keeps many tenants' tokens. The defaults suit most
// programs, and the options can wait.
//
// # Renewal
//
// A token is renewed in the background at the later of 20 minutes before it
// expires and half its lifetime. A failed renewal is retried and logged while
// the old token stays in use, so an outage of the issuer costs nothing unless
// it outlasts the token.
//
// # Errors
//
// What cannot be renewed ends in an [*ExpiredTokenError], which says what the
// person should do. [IsFatal] tells a job when to stop, and [IsOutage] tells a
// service when to carry on. An error ends the call and not the Renewer: later
// calls succeed once the cause is gone.
//
// # Writing a Source or an adapter
//
// A Source fetches once, and marks its errors as [Source] describes. [Derive],
// [IssuerError], [Logger], [Schedule] and [DelayClose] are for Sources alone.
//
// An adapter puts the token on a request with [Renewer.Begin] and [Call.Report],
// or on an open connection with [Renewer.Watch].
package tokensource
