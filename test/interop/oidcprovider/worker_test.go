package oidcprovider_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/share/redisstore"
)

const loginKey = "fleet"

// TestMain lets the test binary be one of the fleet's processes.
func TestMain(m *testing.M) {
	issuer := os.Getenv("WORKER_ISSUER")
	if issuer == "" {
		os.Exit(m.Run())
	}
	switch err := work(issuer); {
	case err == nil:
		fmt.Println("ended: stopped")
	case errors.Is(err, tokensource.ErrExpiredToken):
		fmt.Println("ended: expired:", err)
	default:
		fmt.Println("ended: failed:", err)
	}
}

// work calls the provider's userinfo endpoint until a request fails or
// standard input is closed.
func work(issuer string) error {
	store := share.Dir(os.Getenv("WORKER_DIR"))
	if addr := os.Getenv("WORKER_REDIS"); addr != "" {
		var err error
		client, secret := redis.NewClient(&redis.Options{Addr: addr}), bytes.Repeat([]byte("k"), 32)
		if store, err = redisstore.New(client, secret, redisstore.WithLease(3*time.Second)); err != nil {
			return err
		}
	}
	// Every process is configured with the first refresh token, long since spent
	// by the time of a restart.
	if token := os.Getenv("WORKER_REFRESH_TOKEN"); token != "" {
		if err := oauth.SaveLogin(context.Background(), store, loginKey, token); err != nil {
			return err
		}
	}
	tokenURL := cmp.Or(os.Getenv("WORKER_TOKEN_URL"), issuer+"/token")
	config := oauth.Config{TokenURL: tokenURL, ClientID: "cli", Hint: `run "fleet login"`}
	renewer := tokensource.New(oauth.StoredLogin(config, store, loginKey))
	defer renewer.Close()
	client := oauth.NewClient(renewer)

	stop := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(stop)
	}()
	for {
		resp, err := client.Get(issuer + "/me")
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		fmt.Println("served")
		select {
		case <-stop:
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}
