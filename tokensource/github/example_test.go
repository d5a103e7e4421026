package github_test

import (
	"log"
	"net/http"
	"os"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/github"
)

func ExampleApp() {
	key, err := github.ParsePrivateKey([]byte(os.Getenv("APP_PRIVATE_KEY")))
	if err != nil {
		log.Fatal(err)
	}
	renewer := tokensource.New(github.App(github.Config{AppID: "1234", PrivateKey: key, Owner: "acme"}))
	defer renewer.Close()
	client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer}}

	_ = client // for go-github, or for requests of your own
}
