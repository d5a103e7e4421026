package library

import (
	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/test/bench/cloud"
)

// CredfreshGoogle has a user's login, which it refreshes over Google's protocol.
var CredfreshGoogle = Library{Name: "credfresh/google", Ours: true, Connect: func(c *cloud.Cloud) (Client, error) {
	login := `{"type":"authorized_user","client_id":"id","client_secret":"secret","refresh_token":"grant","token_uri":"` + cloud.GoogleIssuer + `"}`
	credential, err := google.NewCredential(google.Config{CredentialsJSON: []byte(login), Transport: c})
	if err != nil {
		return Client{}, err
	}
	return Client{Call: get(credential.Client().Do), Close: credential.Close}, nil
}}
