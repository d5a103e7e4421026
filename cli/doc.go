// Package cli gets tokens from command-line tools.
//
// [Azure], [AzureDeveloper] and [GCloud] use the login of az, azd and gcloud.
// [Command] runs anything else that prints a token. Each returns a Source that
// starts a process whenever it is asked, so give it to a Renewer:
//
//	renewer := tokensource.New(cli.Azure(cli.AzureOptions{}))
//
// [Program] and [Parsed] are for the command that needs an environment, a
// terminal or a parser of its own.
//
// # How a command runs
//
// No shell is involved and standard input is closed. When the context ends, or
// after a minute if it has no deadline, the command and its process group are
// killed. It may print 1 MiB. Calls to az in one process take turns, since
// they race on its cache. Every Source is safe for concurrent use.
//
// # Errors
//
// A failure is judged by what the command says, whichever tool it is. A login
// that is over, or advice to log in, is a [*tokensource.ExpiredTokenError] that
// says what to run. A denied permission, a wrong scope or argument, or a command
// that cannot start is [tokensource.Permanent]. Any other failure is transient,
// and is blamed on the network only if the command could not reach its server.
//
// An error quotes a little of standard error, with secrets masked. It never
// quotes standard output or the arguments.
package cli
