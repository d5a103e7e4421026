package oidc_test

import (
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

func ExampleFile() {
	renewer := tokensource.New(oauth.ClientCredentials(oauth.Config{
		Issuer:          "https://login.example.com",
		ClientID:        "reports",
		ClientAssertion: oidc.File("/var/run/secrets/tokens/login"),
	}))
	defer renewer.Close()
}
