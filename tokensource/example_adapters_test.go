package tokensource_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

var quiet = tokensource.WithLogger(slog.New(slog.DiscardHandler))

// Begin and Report serve a client that takes the token in one hook and sees
// the answer in another.
func ExampleRenewer_Begin() {
	ctx := context.Background()
	issuer := tokentest.NewIssuer(tokentest.Script{})
	renewer, attempts := tokensource.New(issuer), 0
	dial := func(string) error {
		if attempts++; attempts == 1 {
			return errors.New("authentication failed")
		}
		return nil
	}

	call, err := renewer.Begin(ctx)
	for again := err == nil; again; {
		result := dial(call.Token().Value)
		again, err = call.Report(ctx, tokensource.MaybeRefused(result))
	}
	fmt.Println(attempts, err)
	// Output: 2 <nil>
}

// A caller who is simply not allowed gets the server's own error, after one
// replacement.
func ExampleMaybeRefused() {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	err := tokensource.New(issuer).Do(context.Background(), func(context.Context, tokensource.Token[string]) error {
		return tokensource.MaybeRefused(errors.New("permission denied"))
	})
	fmt.Println(err, tokensource.IsFatal(err), len(issuer.Fetches()))
	// Output: permission denied false 2
}

// A service sits out an outage, and stops only when somebody must act.
func ExampleIsOutage() {
	ctx := context.Background()
	issuer := tokentest.NewIssuer(tokentest.Script{})
	issuer.LogOut()
	renewer, poll := tokensource.New(issuer), tokentest.NewAPI(issuer).Call

	for {
		err := renewer.Do(ctx, poll)
		if tokensource.IsFatal(err) && !tokensource.IsOutage(err) {
			fmt.Println(err)
			return
		}
		time.Sleep(10 * time.Second)
	}
	// Output: tokentest: cannot get a valid token: the login has ended; log in again
}

func ExampleNeedsLogin() {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	issuer.LogOut()
	_, err := tokensource.New(issuer).Token(context.Background())
	fmt.Println(tokensource.NeedsLogin(err), tokensource.IsOutage(err))
	// Output: true false
}

// Watch hands each new token to a connection that stays open.
func ExampleRenewer_Watch() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	renewer := tokensource.New(tokentest.NewIssuer(tokentest.Script{Lifetime: 2 * time.Second}), quiet)
	defer renewer.Close()
	count := 0
	reauthenticate := func(string) {
		count++
		if fmt.Println("token", count); count == 2 {
			stop()
		}
	}

	for token, err := range renewer.Watch(ctx) {
		if err != nil {
			log.Print(err) // Watch keeps trying
			continue
		}
		reauthenticate(token.Value)
	}
	// Output:
	// token 1
	// token 2
}

// A lease comes back with the same Value and a later Expiry.
func ExampleToken_leased() {
	ctx, ttl := context.Background(), time.Duration(0)
	renewer := tokensource.New(tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
		ttl += time.Hour // as if time had passed
		return tokensource.Token[string]{Value: "s.lease", Expiry: time.Now().Add(ttl), Leased: true}, nil
	}))
	first, _ := renewer.Token(ctx)
	second, _ := renewer.Replace(ctx, first)
	fmt.Println(first.Value == second.Value, second.Expiry.Sub(first.Expiry).Round(time.Hour))
	// Output: true 1h0m0s
}

// Renew asks for a token with more time left, without calling the old one refused.
func ExampleRenewer_Renew() {
	ctx := context.Background()
	renewer := tokensource.New(tokentest.NewIssuer(tokentest.Script{}))
	token, err := renewer.Token(ctx)
	if err == nil && time.Until(token.Expiry) < 45*time.Minute {
		token, err = renewer.Renew(ctx, token)
	}
	fmt.Println(time.Until(token.Expiry).Round(time.Minute), err)
	// Output: 1h0m0s <nil>
}

// A password that is signed with a 10-minute key cannot last 15.
func ExampleDerive() {
	keys := tokensource.New(tokentest.NewIssuer(tokentest.Script{Lifetime: 10 * time.Minute}))
	sign := func(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

	passwords := tokensource.New(tokensource.Derive(keys,
		func(_ context.Context, key tokensource.Token[string]) (tokensource.Token[string], error) {
			return tokensource.Token[string]{Value: sign(key.Value), Expiry: time.Now().Add(15 * time.Minute)}, nil
		}))

	password, err := passwords.Token(context.Background())
	fmt.Println(time.Until(password.Expiry).Round(time.Minute), err)
	// Output: 10m0s <nil>
}

// A service keeps a token for each of its tenants.
func ExampleGroup() {
	ctx, tenant := context.Background(), "acme"
	issuer := tokentest.NewIssuer(tokentest.Script{})
	loginFor, listOrders := issuer.Tenant, tokentest.NewAPI(issuer).Call

	tenants := tokensource.NewGroup(func(tenant string) tokensource.Source[string] { return loginFor(tenant) })
	defer tenants.Close()
	err := tenants.Renewer(tenant).Do(ctx, listOrders)

	fmt.Println(tenants.Renewer(tenant).Status().Name, err)
	// Output: tokentest acme <nil>
}

// This API takes the token in a header of its own, and refuses it with 403.
func ExampleTransport() {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	renewer := tokensource.New(issuer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if tokentest.NewAPI(issuer).Call(req.Context(), tokensource.Token[string]{Value: req.Header.Get("X-Token")}) != nil {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()

	client := &http.Client{Transport: &tokensource.Transport{
		Renewer:   renewer,
		Authorize: func(req *http.Request, token string) { req.Header.Set("X-Token", token) },
		Refusal: func(resp *http.Response) error {
			if resp.StatusCode == http.StatusForbidden {
				return tokensource.MaybeRefused(errors.New(resp.Status))
			}
			return nil
		},
	}}

	for range 2 {
		resp, err := client.Get(server.URL)
		if err != nil {
			log.Panic(err)
		}
		_ = resp.Body.Close()
		fmt.Println(resp.Status)
		issuer.Revoke()
	}
	// Output:
	// 200 OK
	// 200 OK
}

func ExampleIssuerError() {
	for _, status := range []int{http.StatusForbidden, http.StatusBadGateway} {
		err := tokensource.IssuerError(&http.Response{StatusCode: status}, nil)
		fmt.Println(err, tokensource.IsFatal(err))
	}
	// Output:
	// the issuer answered 403 Forbidden true
	// the issuer answered 502 Bad Gateway false
}

// A Source's warnings go where its Renewer's do.
func ExampleLogger() {
	var out bytes.Buffer
	renewer := tokensource.New(tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
		tokensource.Logger(ctx).Warn("the certificate expires in 3 days")
		return tokensource.Token[string]{Value: "s3cr3t"}, nil
	}), tokensource.WithLogger(slog.New(slog.NewTextHandler(&out, nil))))
	_, _ = renewer.Token(context.Background())
	fmt.Println(strings.Contains(out.String(), "3 days"))
	// Output: true
}

// A Source with a store behind it tells whether a stored token is due.
func ExampleSchedule() {
	fetchedAt := time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)
	stored := tokensource.Token[string]{Value: "s3cr3t", Expiry: fetchedAt.Add(time.Hour)}
	scheduled, usableUntil := tokensource.Schedule(context.Background(), stored, fetchedAt)
	fmt.Println(scheduled.RenewAt.Format(time.TimeOnly), usableUntil.UTC().Format(time.TimeOnly))
	// Output: 09:40:00 09:59:50
}

// A Source keeps Close waiting while it spends a single-use refresh token.
func ExampleDelayClose() {
	redeemAndSave := func(context.Context) (tokensource.Token[string], error) {
		return tokensource.Token[string]{Value: "s3cr3t"}, nil
	}
	renewer := tokensource.New(tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
		done, err := tokensource.DelayClose(ctx)
		if err != nil {
			return tokensource.Token[string]{}, err
		}
		defer done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return redeemAndSave(ctx)
	}))
	_, err := renewer.Token(context.Background())
	fmt.Println(err, renewer.Close())
	// Output: <nil> <nil>
}
