//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
)

func TestGoogleScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/google",
		RequireExplicitExec: true,
		Setup:               setUpGoogle,
		Cmds:                scriptCommands,
	})
}

// setUpGoogle adds a fake Google, whose tokens last an hour unless the script's name says "short".
func setUpGoogle(env *testscript.Env) error {
	lifetime := time.Hour
	if strings.HasSuffix(env.WorkDir, "short") {
		lifetime = 3 * time.Second
	}
	cloud := fakegoogle.New(lifetime)
	server := httptest.NewServer(cloud)
	env.Defer(server.Close)
	cloud.URL, env.Values["google"] = server.URL, cloud
	env.Setenv("FAKE_METADATA", cloud.Host())
	return setUp(env)
}

func steerGoogle(ts *testscript.TestScript, _ bool, args []string) {
	cloud := ts.Value("google").(*fakegoogle.Cloud)
	save := func(path string, file fakegoogle.File) {
		ts.Check(os.MkdirAll(ts.MkAbs(".config/gcloud"), 0o700))
		ts.Check(os.WriteFile(ts.MkAbs("draft"), file.JSON(), 0o600))
		ts.Check(os.Rename(ts.MkAbs("draft"), ts.MkAbs(path)))
	}
	switch args[0] {
	case "login": // as args[1]
		save(".config/gcloud/application_default_credentials.json", cloud.User(args[1]).With("quota_project_id", "billed"))
	case "key": // of args[1]
		save("key.json", cloud.Key(args[1]))
	case "impersonation": // of args[1], by a person
		save("impersonation.json", cloud.Impersonation(cloud.User("ann"), args[1]))
	case "end-login":
		cloud.EndLogins()
	case "down":
		cloud.FailWith("/", fakegoogle.Reply{Status: http.StatusBadGateway})
	case "whose": // is each token in the file args[1]
		for token := range strings.FieldsSeq(ts.ReadFile(args[1])) {
			grant, _ := cloud.Admit(token)
			fmt.Fprintln(ts.Stdout(), grant.Principal, grant.Scopes)
		}
	case "count":
		fmt.Fprintln(ts.Stdout(), len(cloud.Requests()))
	default:
		ts.Fatalf("unknown action")
	}
}
