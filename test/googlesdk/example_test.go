package googlesdk_test

import (
	"context"
	"log"

	"cloud.google.com/go/storage"
	"google.golang.org/api/option"

	"github.com/credfresh/credfresh/google"
)

// This is the manual's first snippet. It needs a real login, so it is only compiled.
func Example() {
	ctx := context.Background()
	credential, err := google.NewCredential(google.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer credential.Close()
	client, err := storage.NewClient(ctx, option.WithHTTPClient(credential.Client()))
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
}
