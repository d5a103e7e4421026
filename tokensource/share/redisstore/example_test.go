package redisstore_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/share/redisstore"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// Making a store does no I/O, so a bad encryption key is found at start-up.
func ExampleNew_badKey() {
	_, err := redisstore.New(redis.NewClient(&redis.Options{}), []byte("a password"))
	fmt.Println(err)
	// Output: redisstore: the encryption key must be 32 random bytes, not 10; if it is in hex or base64, decode it first
}

func ExampleNew() {
	src := tokentest.NewIssuer(tokentest.Script{})

	// Make the key once, with: openssl rand -base64 32
	secret, err := base64.StdEncoding.DecodeString(os.Getenv("TOKEN_STORE_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	store, err := redisstore.New(client, secret)
	if err != nil {
		log.Fatal(err)
	}
	renewer := tokensource.New(share.Source(src, store, "billing/reader/invoices.read"))

	if _, err := renewer.Token(context.Background()); err != nil {
		log.Fatal(err)
	}
}
