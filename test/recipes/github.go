package recipes

import (
	"crypto"

	gogithub "github.com/google/go-github/v88/github"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/github"
)

func githubClient(key crypto.Signer) (*gogithub.Client, error) {
	r := tokensource.New(github.App(github.Config{AppID: "1234", PrivateKey: key, Owner: "acme"}))
	return gogithub.NewClient(gogithub.WithTransport(&tokensource.Transport{Renewer: r}))
}
