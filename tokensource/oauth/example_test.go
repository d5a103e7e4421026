package oauth_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

// demoServer is an issuer at /token, and elsewhere an API that trusts it.
func demoServer() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"demo","refresh_token":"next","expires_in":3600}`)
		} else if req.Header.Get("Authorization") != "Bearer demo" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
}

func printStatus(client *http.Client, url string) {
	resp, err := client.Get(url)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

func Example() {
	server := demoServer()
	defer server.Close()
	tokenURL := server.URL + "/token"

	renewer := tokensource.New(oauth.ClientCredentials(oauth.Config{
		TokenURL:     tokenURL,
		ClientID:     "reports",
		ClientSecret: os.Getenv("CLIENT_SECRET"),
		Scopes:       []string{"reports.read"},
	}))
	defer renewer.Close()
	client := oauth.NewClient(renewer)

	printStatus(client, server.URL)
	// Output: 200 OK
}

func ExampleStoredLogin() {
	ctx, refreshToken := context.Background(), "from-the-browser"
	dir, err := os.MkdirTemp("", "logins")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	server := demoServer()
	defer server.Close()
	tokenURL := server.URL + "/token"

	store := share.Dir(dir)

	// When the person logs in:
	err = oauth.SaveLogin(ctx, store, "acme/default", refreshToken)
	if err != nil {
		fmt.Println(err)
	}

	// In every process:
	config := oauth.Config{TokenURL: tokenURL, ClientID: "acme-cli", Hint: `run "acme login"`}
	renewer := tokensource.New(oauth.StoredLogin(config, store, "acme/default"))
	defer renewer.Close()
	printStatus(oauth.NewClient(renewer), server.URL)

	// To log out:
	err = store.Update(ctx, "acme/default", func(context.Context, []byte) ([]byte, error) { return nil, nil })
	if err != nil {
		fmt.Println(err)
	}
	// Output: 200 OK
}

func ExampleTokenExchange() {
	config := oauth.Config{TokenURL: "https://sts.example.com/token", Params: url.Values{"audience": {"billing"}}}
	source := oauth.TokenExchange(config, "urn:ietf:params:oauth:token-type:jwt", func(context.Context) (string, error) {
		token, err := os.ReadFile("/var/run/secrets/tokens/sts")
		return string(token), err
	})
	fmt.Println(tokensource.New(source).Status().Name)
	// Output: oauth at sts.example.com
}

func ExampleFromFunc() {
	server := demoServer()
	defer server.Close()
	existing := &clientcredentials.Config{TokenURL: server.URL + "/token", ClientID: "reports"}

	source := oauth.FromFunc(func(ctx context.Context) (*oauth2.Token, error) {
		return existing.TokenSource(ctx).Token() // a new token source has nothing cached
	})
	renewer := tokensource.New(source, tokensource.WithName("reports"))
	defer renewer.Close()

	printStatus(oauth.NewClient(renewer), server.URL)
	// Output: 200 OK
}

func ExampleTokenSource() {
	server := demoServer()
	defer server.Close()
	renewer := tokensource.New(oauth.ClientCredentials(oauth.Config{TokenURL: server.URL + "/token", ClientID: "reports"}))
	defer renewer.Close()

	ts := oauth.TokenSource(renewer)

	printStatus(oauth2.NewClient(context.Background(), ts), server.URL)
	// Output: 200 OK
}

func ExampleClientCredentials_privateKey() {
	_, key, _ := ed25519.GenerateKey(nil) // in place of the key that the issuer knows

	renewer := tokensource.New(oauth.ClientCredentials(oauth.Config{
		Issuer:     "https://login.example.com",
		ClientID:   "reports",
		PrivateKey: key,
	}))
	defer renewer.Close()
}
