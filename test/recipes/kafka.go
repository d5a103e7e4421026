package recipes

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/credfresh/credfresh/tokensource"
)

func consume(ctx context.Context, r *tokensource.Renewer[string], handle func(*kgo.Record), opts ...kgo.Opt) error {
	login := oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := r.Token(ctx)
		return oauth.Auth{Token: token.Value}, err
	})
	client, err := kgo.NewClient(append(opts, kgo.SASL(login))...)
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, cancel := r.WindDown(ctx, time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(handle)
	}
	return context.Cause(ctx)
}
