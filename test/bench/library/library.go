// Package library sets up credfresh and each of its peers as a client of a
// [cloud.Cloud].
package library

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/credfresh/credfresh/test/bench/cloud"
)

// A Library is one way of keeping a credential fresh.
type Library struct {
	Name        string
	Ours        bool // it is credfresh
	NeedsExpiry bool // its issuer's protocol has no answer without one
	Connect     func(*cloud.Cloud) (Client, error)
}

// A Client is a Library at work.
type Client struct {
	// Call makes one request to the API, with whatever retries are the
	// library's own. It returns an error unless the API accepted it.
	Call func(context.Context) error

	// Close, if set, stops background work.
	Close func() error
}

// All lists the libraries, credfresh first.
var All = []Library{
	Credfresh, CredfreshAWS, CredfreshAzure, CredfreshGoogle,
	OAuth2, AWSLifecycle, AWSLegacy, Azure, Google, ClientGo, HashiCorp,
}

// Silence discards the warnings that libraries log about every outage.
func Silence() {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	klog.SetLogger(logr.Discard())
}

// get returns a [Client.Call] that reads the bearer API through send.
func get(send func(*http.Request) (*http.Response, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, cloud.BearerAPI, nil)
		if err != nil {
			return err
		}
		return accepted(send(req))
	}
}

func accepted(resp *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the API answered %d", resp.StatusCode)
	}
	return nil
}
