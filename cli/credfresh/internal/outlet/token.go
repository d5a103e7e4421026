package outlet

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
)

// The variables that lead to the running credfresh.
const (
	endpointVariable = "CREDFRESH_ENDPOINT"
	secretVariable   = "CREDFRESH_SECRET"
)

var tokenOutlet = Outlet{
	Name:  "token",
	Help:  "Under `exec` or `serve`, `credfresh token NAME` prints the running credential. It makes no fetch and needs no `--config`.",
	Takes: func(spec *credential.Spec) bool { return spec.Name != "" },
	Start: startToken,
}

func startToken(_ context.Context, host *Host, creds []*credential.Credential) error {
	url, secret := host.Server.ServeNamed(func(ctx context.Context, asked endpoint.NamedRequest) (credential.Kind, credential.Value, error) {
		i := slices.IndexFunc(creds, func(cred *credential.Credential) bool { return cred.Name == asked.Name })
		if i < 0 || asked.File != "" && !isSameFile(asked.File, creds[i].Settings.File) {
			return "", credential.Value{}, endpoint.ErrNotServed
		}
		cred := creds[i]
		value, err := cred.Get(ctx)
		if err == nil && asked.Refresh {
			value, err = cred.Replace(ctx, value)
		}
		return cred.Kind, value, cred.Advise(err)
	})
	host.Env.Set(endpointVariable, url)
	host.Env.Set(secretVariable, secret)
	return nil
}

func isSameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, _ := os.Stat(b)
	a, _ = filepath.Abs(a) // without a working folder it is empty, and matches nothing
	return a == b || err == nil && os.SameFile(first, second)
}

// IsRunning reports whether this process is under an exec or a serve that has named credentials.
func IsRunning() bool { return os.Getenv(endpointVariable) != "" }

// Running asks that exec or serve for a credential. Its errors are those of [endpoint.Named].
func Running(ctx context.Context, asked endpoint.NamedRequest) (credential.Kind, credential.Value, error) {
	return endpoint.Named(ctx, os.Getenv(endpointVariable), os.Getenv(secretVariable), asked)
}
