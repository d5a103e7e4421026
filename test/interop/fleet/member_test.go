package fleet_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/share/redisstore"
)

const key = "fleet"

var secret = bytes.Repeat([]byte{7}, 32)

// TestMain turns the test program into a member of a fleet when it is started as one.
func TestMain(m *testing.M) {
	url := os.Getenv("FLEET_URL")
	if url == "" {
		os.Exit(m.Run())
	}
	if err := obey(url, os.Getenv("FLEET_STORE")); err != nil {
		fmt.Println("member failed:", err)
		os.Exit(1)
	}
}

// openStore opens the store in a folder, or else at a Redis address.
func openStore(place string, opts ...redisstore.Option) (share.Store, error) {
	if filepath.IsAbs(place) {
		return share.Dir(place), nil
	}
	return redisstore.New(redis.NewClient(&redis.Options{Addr: place}), secret, opts...)
}

// obey carries out the orders on standard input, and prints "done" after each.
func obey(url, place string) error {
	store, err := openStore(place)
	if err != nil {
		return err
	}
	// A member that is going to be killed leaves a lease that lapses soon.
	doomed, err := openStore(place, redisstore.WithLease(200*time.Millisecond))
	if err != nil {
		return err
	}
	ctx, src := context.Background(), issuerAt(url+"/token")
	client := &http.Client{Transport: &tokensource.Transport{Renewer: tokensource.New(share.Source(src, store, key))}}

	for orders := bufio.NewScanner(os.Stdin); err == nil && orders.Scan(); {
		switch orders.Text() {
		case "wake":
		case "call":
			_, err = get(ctx, client, url+"/api")
		case "reconnect":
			for store.Update(ctx, "probe", func(context.Context, []byte) ([]byte, error) { return nil, nil }) != nil {
				time.Sleep(20 * time.Millisecond)
			}
		case "churn":
			return churn(ctx, share.Source(src, doomed, key))
		default:
			err = fmt.Errorf("unknown order %q", orders.Text())
		}
		if err == nil {
			fmt.Println("done")
		}
	}
	return err
}

// churn locks, fetches and saves without a pause until the process is killed.
func churn(ctx context.Context, src tokensource.Source[string]) error {
	for i := 0; ; i++ {
		if _, err := src.Token(ctx); err != nil {
			return err
		}
		if i == 1 { // the first may have come from the store
			fmt.Println("done")
		}
	}
}

func issuerAt(url string) tokensource.Func[string] {
	// A long record makes a kill more likely to land in the middle of a save.
	hint := string(bytes.Repeat([]byte("log in again "), 1000))
	return func(ctx context.Context) (tokensource.Token[string], error) {
		value, err := get(ctx, http.DefaultClient, url)
		return tokensource.Token[string]{Value: value, Expiry: time.Now().Add(time.Hour), Hint: hint}, err
	}
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}
