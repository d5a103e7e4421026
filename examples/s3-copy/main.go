// S3-copy copies an object in parts, for longer than its keys live.
//
// With no arguments it plays a 10-second demonstration on a fake cloud:
//
//	go run -C examples/s3-copy .
//
// Given two objects, it uses the SDK's default chain, and waits 15 minutes
// for a new login if that ends on the way:
//
//	go run -C examples/s3-copy . s3://from/key s3://to/key
//
// It exits with 0 on success, 1 on failure, 2 on bad arguments and 3 if the
// login has ended.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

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
	fmt.Fprintln(os.Stderr, "s3-copy:", err)
	switch {
	case errors.Is(err, errUsage):
		os.Exit(2)
	case errors.Is(err, tokensource.ErrExpiredToken):
		os.Exit(3)
	}
	os.Exit(1)
}

var errUsage = errors.New("usage: s3-copy [s3://BUCKET/KEY s3://BUCKET/KEY]")

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 0 {
		return demonstrate(ctx, out)
	}
	if len(args) != 2 {
		return errUsage
	}
	from, fromOK := parseObject(args[0])
	to, toOK := parseObject(args[1])
	if !fromOK || !toOK {
		return errUsage
	}

	cfg, err := aws.LoadConfig(ctx)
	if err != nil {
		return err
	}
	aws.Configure(&cfg, tokensource.New(aws.Default(), tokensource.WithGrace(15*time.Minute)))
	// The copy begins with a HEAD, whose refusal gives no reason. STS gives one.
	if _, err := aws.CallerIdentity(ctx, cfg); tokensource.IsFatal(err) {
		return err
	}
	return copier{s3.NewFromConfig(cfg), 16 << 20, out}.copy(ctx, from, to)
}
