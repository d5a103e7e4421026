package redisauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/tokensource"
)

// longestReauth keeps the AUTH of an open connection from waiting out a grace,
// since go-redis's pool spins meanwhile.
const longestReauth = 10 * time.Second

func (*provider[T]) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// ProcessHook replays the command that logs a connection in, so that no command
// of the program's is ever sent twice.
func (p *provider[T]) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		args := cmd.Args()
		userAt, passwordAt := loginArgs(cmd)
		if passwordAt == 0 {
			return next(ctx, cmd)
		}
		if password, _ := args[passwordAt].(string); !p.handedOut(password) {
			return next(ctx, cmd)
		}

		if cmd.Name() == "auth" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, longestReauth)
			defer cancel()
		}
		logIn := func(_ context.Context, token tokensource.Token[T]) error {
			user, password := p.handOut(token)()
			if args[passwordAt] = password; userAt != 0 {
				args[userAt] = cmp.Or(user, "default")
			}
			cmd.SetErr(nil)
			return markRefusal(next(ctx, cmd))
		}
		err := p.whileConnected(ctx, func(ctx context.Context) error { return p.renewer.Do(ctx, logIn) })
		args[passwordAt] = "[redacted]" // a command prints its arguments, as tracing hooks have it do
		if tokensource.IsFatal(err) {
			err = fmt.Errorf("%w", err) // go-redis takes one layer off the error of a login
		}
		return err
	}
}

// markRefusal marks the server's answer to a login, unless it is about something
// else. A server that has no HELLO, or no RESP3, gets an AUTH next.
func markRefusal(err error) error {
	var answer redis.Error
	if errors.As(err, &answer) && !aboutSomethingElse.MatchString(answer.Error()) {
		return tokensource.MaybeRefused(err)
	}
	return err
}

var aboutSomethingElse = regexp.MustCompile(`(?i)^(NOPROTO|LOADING|BUSY|DENIED|MASTERDOWN|CLUSTERDOWN|TRYAGAIN)\b|(unknown|unsupported) command|max number of clients`)

// loginArgs returns where cmd has a user and a password, with zero for none:
// HELLO 3 AUTH USER PASSWORD, AUTH USER PASSWORD or AUTH PASSWORD.
func loginArgs(cmd redis.Cmder) (userAt, passwordAt int) {
	switch args := cmd.Args(); {
	case len(args) >= 5 && args[0] == "hello" && args[2] == "auth":
		return 3, 4
	case len(args) == 3 && args[0] == "auth":
		return 1, 2
	case len(args) == 2 && args[0] == "auth":
		return 0, 1
	}
	return 0, 0
}
