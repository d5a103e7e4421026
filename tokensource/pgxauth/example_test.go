package pgxauth_test

import (
	"context"
	"fmt"
	"log"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/pgxauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A pool outlives a revocation, and stops with a typed error when its login ends.
func ExampleNewPool() {
	ctx := context.Background()
	issuer := tokentest.NewIssuer(tokentest.Script{})
	cfg := newServer(issuer).config("host=localhost") // as from pgxpool.ParseConfig

	renewer := tokensource.New(issuer)
	defer renewer.Close()
	pool, err := pgxauth.NewPool(ctx, cfg, renewer, pgxauth.Password)
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	fmt.Println(pool.Ping(ctx))
	issuer.Revoke()
	pool.Reset() // so that the next Ping connects
	fmt.Println(pool.Ping(ctx))
	issuer.LogOut()
	issuer.Revoke()
	pool.Reset()
	fmt.Println(tokensource.NeedsLogin(pool.Ping(ctx)))
	// Output:
	// <nil>
	// <nil>
	// true
}
