// Aws-accounts polls many accounts, each through a role of its own. The roles
// share one parent credential, and jitter keeps them from renewing together.
//
// With no arguments it plays a 12-second demonstration on 1,000 accounts of a
// fake cloud:
//
//	go run ./examples/aws-accounts
//
// Given the ARNs of roles, it polls them each minute until it is interrupted,
// with the SDK's default chain as the parent:
//
//	go run ./examples/aws-accounts arn:aws:iam::444455556666:role/audit ...
//
// It exits with 0 when interrupted, 1 on failure and 3 if the login has ended.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "aws-accounts:", err)
	if errors.Is(err, tokensource.ErrExpiredToken) {
		os.Exit(3)
	}
	os.Exit(1)
}

func run(ctx context.Context, roles []string, out io.Writer) error {
	if len(roles) == 0 {
		return demonstrate(ctx, 1000, out)
	}
	for _, role := range roles {
		if !arn.IsARN(role) {
			return fmt.Errorf("%q is not an ARN; usage: aws-accounts [ROLE-ARN...]", role)
		}
	}
	cfg, err := aws.LoadConfig(ctx)
	if err != nil {
		return err
	}
	f := fleet{cfg: cfg, parent: tokensource.New(aws.Default()), interval: time.Minute, jitter: 10 * time.Minute}
	return f.poll(ctx, roles, func(role string, err error) {
		if err != nil {
			fmt.Fprintln(out, role, err)
		} else {
			fmt.Fprintln(out, role, "ok")
		}
	})
}
