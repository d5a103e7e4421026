// Command sdk-client shows a custom SDK, package ledger, outliving its tokens.
//
// It needs no set-up:
//
//	go run ./examples/sdk-client
//
// It starts a service on loopback whose tokens last two seconds, lists
// invoices for longer than that, and then has its login revoked.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/credfresh/credfresh/examples/sdk-client/ledger"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	demo := &service{lifetime: 2 * time.Second, invoices: 5}
	server := httptest.NewServer(demo)
	defer server.Close()
	dir, err := os.MkdirTemp("", "ledger-login")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	config := ledger.Config{URL: server.URL, LoginDir: dir}
	if err := ledger.LogIn(ctx, config, demo.logIn()); err != nil {
		return err
	}
	client := ledger.New(config)
	defer client.Close()

	fmt.Fprintln(out, "Listing slowly, with tokens that last", demo.lifetime)
	for invoice, err := range client.Invoices(ctx) {
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  invoice %d, after refresh %d\n", invoice.Number, demo.refreshCount())
		time.Sleep(600 * time.Millisecond)
	}

	fmt.Fprintln(out, "Listing once the login is revoked")
	demo.revoke()
	for _, err := range client.Invoices(ctx) {
		if !ledger.LoggedOut(err) {
			return errors.Join(errors.New("the revoked login was not reported"), err)
		}
		fmt.Fprintln(out, "  logged out:", err)
	}
	return nil
}
