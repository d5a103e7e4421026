//go:build unix

package main

import (
	"context"
	"crypto/sha1"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

// awsWhoami [PROFILE [CONFIG-FILE]] is a program on the plain AWS SDK. Its
// arguments act as profile and shared_config_files do in a provider block.
func awsWhoami() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx, func(o *config.LoadOptions) error {
		if len(os.Args) > 1 {
			o.SharedConfigProfile = os.Args[1]
		}
		if len(os.Args) > 2 {
			o.SharedConfigFiles = os.Args[2:]
		}
		return nil
	})
	if err != nil {
		log.Fatal("aws-whoami: ", err)
	}
	who, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		log.Fatal("aws-whoami: ", err)
	}
	fmt.Println(*who.Arn, "in", cfg.Region)
}

// emptyReply has an action's next request get a success with nothing in it.
func emptyReply(cloud *fakeaws.Cloud, action string) {
	cloud.Handle(action, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cloud.Handle(action, nil) }))
}

// sso-login SESSION DURATION [REFRESH-TOKEN] saves what "aws sso login" does.
func ssoLogin(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("AWS_ENDPOINT_URL_SSO", ts.Getenv("AWS_ENDPOINT_URL_STS"))
	ts.Setenv("AWS_ENDPOINT_URL_SSO_OIDC", ts.Getenv("AWS_ENDPOINT_URL_STS"))
	var refresh string
	if len(args) > 2 {
		refresh = fmt.Sprintf(`,"refreshToken":%q,"clientId":"c","clientSecret":"s"`, args[2])
	}
	ts.Check(os.MkdirAll(ts.MkAbs(".aws/sso/cache"), 0o700))
	ts.Check(os.WriteFile(ts.MkAbs(fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte(args[0])))),
		fmt.Appendf(nil, `{"accessToken":"access","expiresAt":%q%s}`, time.Now().Add(duration(ts, args[1])).UTC().Format(time.RFC3339), refresh), 0o600))
}

// github starts a mock of a job's OIDC endpoint, and of an STS that redirects at
// $REDIRECT. "github sent" prints the tokens that reached STS.
func github(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) > 0 {
		for _, request := range ts.Value("aws").(*fakeaws.Cloud).Requests("AssumeRoleWithWebIdentity") {
			fmt.Fprintln(ts.Stdout(), request.Form.Get("WebIdentityToken"))
		}
		return
	}
	var count atomic.Int32
	mux := http.NewServeMux()
	mux.Handle("/redirect/", http.RedirectHandler(ts.Getenv("AWS_ENDPOINT_URL_STS"), http.StatusTemporaryRedirect))
	mux.HandleFunc("/token", func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer job-secret" || req.FormValue("api-version") != "2.0" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"value":"github-%d-for-%s"}`, count.Add(1), req.FormValue("audience"))
	})
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", server.URL+"/token?api-version=2.0")
	ts.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job-secret")
	ts.Setenv("REDIRECT", server.URL+"/redirect/")
}
