package share_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func ExampleSource() {
	ctx := context.Background()
	src := tokentest.NewIssuer(tokentest.Script{})
	cache, err := os.MkdirTemp("", "cache") // in a program, os.UserCacheDir
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(cache)

	for range 3 { // as three processes would
		store := share.Dir(filepath.Join(cache, "myapp", "tokens"))
		renewer := tokensource.New(share.Source(src, store, "billing/reader/invoices.read"))
		if _, err := renewer.Token(ctx); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println("fetches:", len(src.Fetches()))
	// Output: fetches: 1
}

// Deleting a key makes the next process fetch a new token.
func ExampleStore() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "tokens")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	store := share.Dir(folder)

	err = store.Update(ctx, "billing/reader/invoices.read", func(context.Context, []byte) ([]byte, error) {
		return nil, nil
	})
	fmt.Println(err)
	// Output: <nil>
}
