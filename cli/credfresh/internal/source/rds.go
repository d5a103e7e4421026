package source

import (
	"context"
	"errors"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/pattern"
)

var (
	endpointKey = setting.Text("endpoint", "The database's `HOST:PORT`, as RDS names it, even if you connect through a tunnel. A region in it is the default region.").
			Where(checkEndpoint).Required()
	userKey = setting.Text("user", "The database user.").Required()
)

var rdsType = Type{
	Name:   "rds",
	Help:   "A password for IAM authentication to RDS or Aurora, as `aws rds generate-db-auth-token` prints it. It expires after 15 minutes, or with its keys.",
	Kind:   credential.Token,
	Keys:   []setting.Declared{From.Required(), endpointKey, userKey, regionKey},
	Parent: credential.AWSKeys,
	Open: func(ctx context.Context, r *Request) (*credential.Credential, error) {
		endpoint, region := endpointKey.Get(r.Settings), ""
		if match := rdsRegion().FindStringSubmatch(endpoint); match != nil {
			region = match[1]
		}
		cfg, err := derivedConfig(ctx, r, region)
		if err != nil {
			return nil, err
		}
		return r.derived(aws.RDSToken(r.Parent.Keys, endpoint, cfg.Region, userKey.Get(r.Settings))), nil
	},
}

var (
	hostAndPort = pattern.Lazy(`^[^\s/?#@]+:\d{1,5}$`)
	rdsRegion   = pattern.Lazy(`(?i)\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:rds\.)?amazonaws\.`)
)

func checkEndpoint(endpoint string) error {
	if !hostAndPort().MatchString(endpoint) {
		return errors.New("must be HOST:PORT, such as db.abc123.eu-west-1.rds.amazonaws.com:5432")
	}
	return nil
}
