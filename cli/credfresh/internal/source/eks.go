package source

import (
	"context"
	"errors"
	"strings"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
)

var clusterKey = setting.Text("cluster", "The cluster's name.").Where(checkCluster).Required()

var eksType = Type{
	Name:   "eks",
	Help:   "A token for an EKS cluster, as `aws eks get-token` prints it. It expires after 14 minutes, or with its keys.",
	Kind:   credential.Token,
	Keys:   []setting.Declared{From.Required(), clusterKey, regionKey},
	Parent: credential.AWSKeys,
	Open: func(ctx context.Context, r *Request) (*credential.Credential, error) {
		cfg, err := derivedConfig(ctx, r, "")
		if err != nil {
			return nil, err
		}
		return r.derived(aws.EKSToken(r.Parent.Keys, cfg.Region, clusterKey.Get(r.Settings))), nil
	},
}

// checkCluster refuses what a kubeconfig calls the cluster, since EKS would answer such a token with a bare 401.
func checkCluster(name string) error {
	if strings.ContainsAny(name, ":/") {
		return errors.New("must be the cluster's name alone, and not its ARN or URL")
	}
	return nil
}
