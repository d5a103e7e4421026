package outlet

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/gcloudconfig"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/tokensource"
)

var googleOutlet = Outlet{
	Name:  "google",
	Help:  "Google's libraries, Terraform and gcloud get the first `google` credential through a private `external_account` file.",
	Takes: func(spec *credential.Spec) bool { return spec.Type == "google" },
	Start: startGoogle,
}

func startGoogle(ctx context.Context, host *Host, creds []*credential.Credential) error {
	served, login := creds[0], creds[0].Google
	var mu sync.Mutex
	scoped := map[string]*credential.Credential{"": served, "https://www.googleapis.com/auth/cloud-platform": served}
	open := func(scopes []string) (cred *credential.Credential, err error) {
		mu.Lock()
		defer mu.Unlock()
		key := strings.Join(scopes, " ")
		switch cred = scoped[key]; {
		case login.Open == nil:
			return served, nil
		case cred != nil:
			return cred, nil
		}
		if cred, err = login.Open(scopes); err == nil {
			scoped[key] = cred
			context.AfterFunc(ctx, func() { _ = cred.Close() }) // it always returns nil
		}
		return cred, err
	}
	account := host.Server.ServeGoogle(func(ctx context.Context, scopes []string) (token tokensource.Token[string], err error) {
		cred, err := open(scopes)
		if err != nil {
			return token, err
		}
		value, err := getScoped(ctx, host, cred, served)
		return credential.AsToken(value), err
	})

	// The program must still learn what it would have from the login itself.
	account.Project, account.QuotaProject, account.Universe = login.Project(ctx), login.QuotaProject, login.Universe
	content, _ := json.Marshal(account) // it cannot fail
	path, err := host.Files.Write("google.json", content)
	if err != nil {
		return fmt.Errorf("cannot make the program's Google credentials file: %w", err)
	}
	finish, err := gcloudconfig.UseStandIn(&host.Env, host.Files, account.TokenURL)
	if err != nil {
		return fmt.Errorf("cannot make the program's folder for gcloud: %w", err)
	}
	host.AtEnd(finish)
	for _, name := range login.OwnLogins {
		message.Say(name + " names another login than GOOGLE_APPLICATION_CREDENTIALS, so Terraform keeps it, and renews it by itself")
	}
	host.Env.UseGoogle(path, account.Project, login.OwnLogins)
	return nil
}

// getScoped gets a value of cred, which is served with other scopes. If the login has ended or the issuer is away
// when a program first asks for those, it gets what is left of served's token, which covers nearly all of Google Cloud.
func getScoped(ctx context.Context, host *Host, cred, served *credential.Credential) (credential.Value, error) {
	if cred != served && cred.Status().Expiry.IsZero() {
		if _, err := cred.Get(ctx); err != nil && exit.Code(err) != exit.Config {
			if value, err := served.AtHand(ctx); err == nil {
				return value, nil
			}
		}
	}
	return getOnDemand(ctx, host, cred, served, credential.SameLogin)
}
