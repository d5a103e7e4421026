//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"credfresh": main, "docker-credential-credfresh": main, "http-get": httpGet, "aws-job": awsJob, "aws-whoami": awsWhoami, "azure-job": azureJob})
}

var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"exits": exits, "await": await, "expand": expand, "upstream": upstream,
	"aws": steerAWS, "sso-login": ssoLogin, "github": github, "entra": steerEntra, "managed-identities": managedIdentities, "google": steerGoogle,
	"github-app": githubApp, "oauth-issuer": oauthIssuer, "stored-login": storedLogin,
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds:                scriptCommands,
	})
}

// setUp gives a script a home, and a fake of each cloud on loopback.
func setUp(env *testscript.Env) error {
	aws, azure := fakeaws.New(), fakecloud.New(fakecloud.Options{})
	awsServer, azureServer := aws.Listen(), azure.ListenTLS()
	var outside atomic.Value
	fence := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		outside.Store(req.Host) // as a proxy, it gets any request that would leave loopback
		http.NotFound(w, req)
	}))
	env.Defer(func() {
		fence.Close()
		if host := outside.Load(); host != nil {
			env.T().Fatal(host, " is beyond loopback, and the script tried to reach it")
		}
	})
	env.Defer(awsServer.Close)
	env.Defer(azureServer.Close)
	env.Values["aws"], env.Values["azure"] = aws, azure

	ca := filepath.Join(env.WorkDir, "ca.pem")
	env.Vars = append(env.Vars,
		"HOME="+env.WorkDir,
		"PATH="+filepath.Join(env.WorkDir, "bin")+":"+env.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0",
		"AWS_EC2_METADATA_DISABLED=true",
		"GCE_METADATA_HOST=127.0.0.1:1", "GCE_METADATA_IP=127.0.0.1:1", "GCE_METADATA_ROOT=127.0.0.1:1",
		"AWS_ENDPOINT_URL_STS="+awsServer.URL, // the SDK's role providers ignore AWS_ENDPOINT_URL
		"HTTPS_PROXY="+fence.URL,
		"HTTP_PROXY="+fence.URL,
		"SSL_CERT_FILE="+ca,
		"AZURE_AUTHORITY_HOST="+azureServer.URL,
		"AZURE_TENANT_ID="+fakecloud.TenantID,
		"AZURE_CLIENT_ID="+fakecloud.ClientID,
		"AZURE_CLIENT_SECRET="+fakecloud.ClientSecret,
	)
	return os.WriteFile(ca, azureServer.CertificatePEM(), 0o600)
}

// exits CODE PROGRAM ARG... runs a program, which must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	var failed *exec.ExitError
	if errors.As(err, &failed) {
		code, err = failed.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

// await FILE TEXT waits for a program in the background to write the text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(40 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if content, _ := os.ReadFile(ts.MkAbs(args[0])); bytes.Contains(content, []byte(args[1])) {
			return
		}
	}
	ts.Fatalf("the file holds only:\n%s", ts.ReadFile(args[0]))
}

func duration(ts *testscript.TestScript, text string) time.Duration {
	d, err := time.ParseDuration(text)
	ts.Check(err)
	return d
}

func steerAWS(ts *testscript.TestScript, _ bool, args []string) {
	cloud := ts.Value("aws").(*fakeaws.Cloud)
	switch args[0] {
	case "save-keys": // that last for args[1], with no word of their expiry
		keys := cloud.Issue(duration(ts, args[1]))
		ts.Setenv("KEY", keys.AccessKeyID)
		ts.Setenv("SECRET", keys.SecretAccessKey)
		ts.Setenv("SESSION", keys.SessionToken)
		ts.Check(os.MkdirAll(ts.MkAbs(".aws"), 0o700))
		ts.Check(os.WriteFile(ts.MkAbs("draft"), fmt.Appendf(nil,
			"[default]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n",
			keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken), 0o600))
		ts.Check(os.Rename(ts.MkAbs("draft"), ts.MkAbs(".aws/credentials")))
	case "web-identity": // whose keys last for args[1]
		cloud.SetLifetime(duration(ts, args[1]))
		ts.Check(os.WriteFile(ts.MkAbs("jwt"), []byte("jwt"), 0o600))
		ts.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", ts.MkAbs("jwt"))
		ts.Setenv("AWS_ROLE_ARN", "arn:aws:iam::"+fakeaws.Account+":role/deploy")
		ts.Setenv("AWS_REGION", fakeaws.Region)
	case "lifetime": // of a role's keys
		cloud.SetLifetime(duration(ts, args[1]))
	case "expire":
		cloud.Expire()
	case "end-login":
		cloud.EndLogin()
	case "down":
		cloud.SetDown(true)
	case "fail": // the action args[1] once, with the code args[2]
		cloud.Fail(args[1], fakeaws.Fault{Status: http.StatusBadRequest, Code: args[2]})
	case "empty":
		emptyReply(cloud, args[1])
	case "count":
		fmt.Fprintln(ts.Stdout(), len(cloud.Requests(args[1])))
	default:
		ts.Fatalf("unknown action")
	}
}

func steerEntra(ts *testscript.TestScript, _ bool, args []string) {
	issuer := ts.Value("azure").(*fakecloud.Cloud).Issuer
	switch args[0] {
	case "lifetime":
		issuer.SetLifetime(duration(ts, args[1]))
	case "end-login":
		issuer.EndLogin()
	case "login":
		issuer.Restore()
	case "scopes":
		for _, request := range issuer.Requests() {
			fmt.Fprintln(ts.Stdout(), request.Scope)
		}
	default:
		ts.Fatalf("unknown action")
	}
}

// managed-identities starts a mock of App Service's endpoint, whose tokens name the identity that was asked for.
func managedIdentities(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		identity := req.FormValue("client_id") + req.FormValue("mi_res_id")
		if identity == "unknown" {
			http.Error(w, `{"statusCode":400,"message":"Unable to load the proper Managed Identity."}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token-of-%s","expires_on":"%d","token_type":"Bearer"}`, identity, time.Now().Add(time.Hour).Unix())
	}))
	ts.Defer(server.Close)
	ts.Setenv("IDENTITY_ENDPOINT", server.URL)
	ts.Setenv("IDENTITY_HEADER", "platform-secret")
}
