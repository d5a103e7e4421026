// This program polls through several token lifetimes, and must stop with the
// typed error once the login ends.
package main

import (
	"errors"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func main() {
	issuer := tokentest.NewIssuer(tokentest.Script{Lifetime: time.Second})
	server := httptest.NewServer(tokentest.NewAPI(issuer))
	client := &http.Client{Transport: &tokensource.Transport{Renewer: tokensource.New(issuer)}}
	time.AfterFunc(4*time.Second, issuer.LogOut)

	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(50 * time.Millisecond) {
		resp, err := client.Get(server.URL)
		switch {
		case errors.Is(err, tokensource.ErrExpiredToken) && time.Since(began) > 4*time.Second:
			log.Printf("stopped as it should: %v", err)
			return
		case err != nil:
			log.Fatal(err)
		case resp.StatusCode != http.StatusOK:
			log.Fatal(resp.Status)
		}
		_ = resp.Body.Close()
	}
	log.Fatal("the poll outlived its login")
}
