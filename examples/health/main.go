// Health is a poller that reports on its credential: /healthz for a readiness
// probe, and /metrics for Prometheus and the alerts in alerts.yml.
//
// With no arguments it polls a fake API whose login ends after 30 seconds:
//
//	go run -C examples/health .
//	curl 127.0.0.1:9464/healthz
//
// With -url it polls that address, with tokens from any command:
//
//	go run -C examples/health . -url URL -- gcloud auth print-access-token
//
// It keeps running when the login ends, so that it can say so, and recovers
// once somebody has logged in again.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "health:", err)
		os.Exit(1)
	}
}

func run() error {
	url := flag.String("url", "", "the `address` to poll; a demonstration if empty")
	listen := flag.String("listen", "127.0.0.1:9464", "the `address` of /healthz and /metrics")
	every := flag.Duration("every", 5*time.Second, "the time between polls")
	flag.Parse()

	var (
		src  tokensource.Source[string]
		base http.RoundTripper
	)
	switch {
	case *every <= 0:
		return errors.New("-every must be positive")
	case (*url == "") != (flag.NArg() == 0):
		return errors.New("give both -url and a command that prints a token, or neither")
	case *url != "":
		src = cli.Command(flag.Arg(0), flag.Args()[1:]...)
	default:
		issuer := tokentest.NewIssuer(tokentest.Script{Lifetime: 20 * time.Second})
		time.AfterFunc(30*time.Second, issuer.LogOut)
		src, base, *url = issuer, tokentest.NewAPI(issuer), "https://api.invalid/status"
	}

	renewer, endpoints, err := monitor(src)
	if err != nil {
		return err
	}
	defer renewer.Close()
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: endpoints, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	slog.Info("serving /healthz and /metrics", "address", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer, Base: base}, Timeout: 2 * time.Minute}
	for tick := time.Tick(*every); ; {
		poll(ctx, client, *url)
		select {
		case <-tick:
		case err := <-served:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func poll(ctx context.Context, client *http.Client, url string) {
	var resp *http.Response
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err == nil {
		resp, err = client.Do(req)
	}
	if err != nil {
		slog.Error("poll failed", "error", err)
		return
	}
	defer resp.Body.Close()
	slog.Info("polled", "status", resp.StatusCode)
}
