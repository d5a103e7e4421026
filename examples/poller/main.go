// Poller follows a long-running operation for longer than its tokens live.
//
// With no arguments it plays a 15-second demonstration on a fake cloud:
//
//	go run ./examples/poller
//
// With -url it polls a real operation, such as the address in an
// Azure-AsyncOperation header, with tokens from az or from any command:
//
//	go run ./examples/poller -url URL
//	go run ./examples/poller -url URL -- gcloud auth print-access-token
//
// It exits with 0 on success, 1 on failure, 2 on bad arguments and 3 if the
// login has ended. The code to copy is follow, below, and poll.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// follow polls url with tokens from source, and draws what happens.
func follow(ctx context.Context, source tokensource.Source[string], url string, interval time.Duration, line *timeline) error {
	renewer := tokensource.New(source, line.options()...)
	defer renewer.Close()
	client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer}, Timeout: 2 * time.Minute}
	return poll(ctx, client, url, interval, line.polled)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		return exitCode(demonstrate(ctx, stdout), stderr)
	}

	flags := flag.NewFlagSet("poller", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintln(stderr, "usage: poller [-url URL [flags] [-- COMMAND...]]")
		flags.PrintDefaults()
	}
	var azure cli.AzureOptions
	target := flags.String("url", "", "the operation to poll; without arguments, a demonstration runs")
	interval := flags.Duration("interval", 10*time.Second, "the pause between polls")
	flags.StringVar(&azure.Scope, "scope", "", "the scope to ask az for (default Resource Manager)")
	flags.StringVar(&azure.Tenant, "tenant", "", "the tenant to ask az for")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}

	address, err := url.Parse(strings.TrimSpace(*target))
	switch {
	case err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http":
		return usage(stderr, "-url needs an address that begins with https://")
	case *interval <= 0:
		return usage(stderr, "-interval must be positive")
	case flags.NArg() > 0 && azure != (cli.AzureOptions{}):
		return usage(stderr, "-scope and -tenant are for az, and cannot be used with a command")
	}
	source := cli.Azure(azure)
	if command := flags.Args(); len(command) > 0 {
		source = cli.Command(command[0], command[1:]...)
	}

	line := newTimeline(stdout)
	err = follow(ctx, source, address.String(), *interval, line)
	line.ended(err)
	return exitCode(err, stderr)
}

func usage(stderr io.Writer, problem string) int {
	fmt.Fprintln(stderr, "poller:", problem)
	return 2
}

func exitCode(err error, stderr io.Writer) int {
	if err == nil {
		return 0
	}
	var expired *tokensource.ExpiredTokenError
	if errors.As(err, &expired) && !expired.Outage {
		fmt.Fprintln(stderr, "poller:", expired)
		return 3
	}
	fmt.Fprintln(stderr, "poller:", err)
	return 1
}
