package outlet

import (
	"context"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
)

// getOnDemand gets a value of cred, which a program has asked for beside served, and keeps it renewed from then on.
func getOnDemand(ctx context.Context, host *Host, cred, served *credential.Credential, login credential.Relation) (value credential.Value, err error) {
	if host.Grace > 0 {
		value, err = cred.GetUnderGraceOf(ctx, served, login)
	} else {
		value, err = cred.Get(ctx)
	}
	if err == nil {
		host.Keep(cred)
	}
	return value, err
}
