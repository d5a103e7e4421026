package google_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/tokensource"
)

// A fake Google stands in here. A real program can leave the Config empty.
func Example() {
	cloud := fakegoogle.New(time.Hour)
	config := google.Config{CredentialsJSON: cloud.User("ann@example.test").JSON(), Transport: cloud}

	credential, err := google.NewCredential(config)
	if err != nil {
		log.Fatal(err)
	}
	defer credential.Close()

	for range 2 {
		resp, err := credential.Client().Get("https://storage.googleapis.com/storage/v1/b/reports")
		if err != nil {
			log.Print(err)
			return
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
		cloud.RevokeTokens() // so the next request is refused, and replayed
	}
	// Output:
	// 200 OK
	// 200 OK
}

// A user impersonates a service account to call Cloud Run with an ID token.
func ExampleConfig() {
	cloud := fakegoogle.New(time.Hour)
	credential, err := google.NewCredential(google.Config{
		Impersonate: "invoker@project.iam.gserviceaccount.com",
		Audience:    "https://billing-abc123.a.run.app",

		CredentialsJSON: cloud.User("ann@example.test").JSON(),
		Transport:       cloud,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer credential.Close()

	token, err := credential.Renewer().Token(context.Background())
	if err != nil {
		log.Print(err)
		return
	}
	grant, _ := cloud.Admit(token.Value)
	fmt.Println(grant.Principal, grant.Audience)
	// Output: invoker@project.iam.gserviceaccount.com https://billing-abc123.a.run.app
}

func ExampleCredential_Renewer() {
	cloud := fakegoogle.New(time.Hour)
	credential, err := google.NewCredential(google.Config{CredentialsJSON: cloud.User("ann@example.test").JSON(), Transport: cloud})
	if err != nil {
		log.Fatal(err)
	}
	defer credential.Close()

	cloud.EndLogins()
	if _, err := credential.Renewer().Token(context.Background()); tokensource.NeedsLogin(err) {
		fmt.Println(err)
	}
	// Output: google: cannot get a valid token: google.test answered 400 Bad Request: invalid_grant (Token has been expired or revoked.); run "gcloud auth application-default login"
}
