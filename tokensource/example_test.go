package tokensource_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// An HTTP client survives a revoked token, and stops when the login ends.
func Example() {
	source := tokentest.NewIssuer(tokentest.Script{}) // or cli.Azure, oauth.ClientCredentials, your own
	server := httptest.NewServer(tokentest.NewAPI(source))
	defer server.Close()

	renewer := tokensource.New(source, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer}}
	get := func() {
		resp, err := client.Get(server.URL)
		var expired *tokensource.ExpiredTokenError
		if errors.As(err, &expired) {
			fmt.Println("stop:", expired.Hint)
			return
		} else if err != nil {
			log.Fatal(err)
		}
		defer resp.Body.Close()
		fmt.Println(resp.Status)
	}

	get()
	source.Revoke()
	get()
	source.Revoke()
	source.LogOut()
	get()
	// Output:
	// 200 OK
	// 200 OK
	// stop: log in again
}

// A Source fetches once, and says what kind of failure it had.
func ExampleFunc() {
	login := func(context.Context) (secret string, ttl time.Duration, status int) { return "s3cr3t", time.Hour, 200 }

	source := tokensource.Func[string](func(ctx context.Context) (token tokensource.Token[string], err error) {
		began := time.Now()
		switch secret, ttl, status := login(ctx); status {
		case http.StatusOK:
			return tokensource.Token[string]{Value: secret, IssuedAt: began, Expiry: began.Add(ttl)}, nil
		case http.StatusUnauthorized:
			return token, &tokensource.ExpiredTokenError{Err: errors.New("the session has ended"), Hint: `run "acme login"`}
		case http.StatusBadRequest:
			return token, tokensource.Permanent(errors.New("no such project"))
		default:
			return token, fmt.Errorf("the login service answered %d", status) // transient
		}
	})

	token, err := tokensource.New(source, tokensource.WithName("acme")).Token(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("renews after", token.RenewAt.Sub(token.IssuedAt))
	// Output: renews after 40m0s
}

// Do serves a client that is not HTTP.
func ExampleRenewer_Do() {
	ctx := context.Background()
	renewer := tokensource.New(tokentest.NewIssuer(tokentest.Script{}))

	errSessionExpired, attempts := errors.New("session expired"), 0
	publish := func(context.Context, string) error {
		if attempts++; attempts == 1 {
			return errSessionExpired
		}
		return nil
	}

	err := renewer.Do(ctx, func(ctx context.Context, token tokensource.Token[string]) error {
		err := publish(ctx, token.Value)
		if errors.Is(err, errSessionExpired) {
			return tokensource.Refused(err) // replace the token and call again
		}
		return err
	})
	fmt.Println(attempts, err)
	// Output: 2 <nil>
}

// A job saves its state while the token still works.
func ExampleRenewer_WindDown() {
	ctx := context.Background()
	issuer := tokentest.NewIssuer(tokentest.Script{Lifetime: 2 * time.Second})
	renewer := tokensource.New(issuer, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	saveState := func(ctx context.Context) {
		fmt.Println("saved:", renewer.Do(ctx, tokentest.NewAPI(issuer).Call) == nil)
	}
	work := func(job context.Context) {
		if _, err := renewer.Token(job); err == nil {
			issuer.LogOut()
		}
		<-job.Done()
	}

	job, cancel := renewer.WindDown(ctx, 2*time.Minute)
	defer cancel()
	work(job)
	if errors.Is(context.Cause(job), tokensource.ErrExpiredToken) {
		saveState(ctx) // under the parent context, with a token that still works
	}
	// Output: saved: true
}

// A job stops at a fatal error, and carries on after any other.
func ExampleIsFatal() {
	ctx := context.Background()
	issuer := tokentest.NewIssuer(tokentest.Script{})
	issuer.LogOut()
	renewer, poll := tokensource.New(issuer), tokentest.NewAPI(issuer).Call

	for {
		err := renewer.Do(ctx, poll)
		if tokensource.IsFatal(err) {
			fmt.Println(err)
			return
		}
		time.Sleep(10 * time.Second)
	}
	// Output: tokentest: cannot get a valid token: the login has ended; log in again
}
