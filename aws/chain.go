package aws

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/sealed"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/tokensource"
)

// Default returns a Source of the keys that [config.LoadDefaultConfig] would
// find with the same options: in the environment or the shared files, or from
// role profiles, SSO, a console login, a web identity token,
// credential_process, the container endpoint or instance metadata.
//
// The environment chooses the step of the chain now. Files are read at each
// renewal, which goes past the SDK's caches. Once keys have been found, the
// Source stays with that step, those roles and that account, even if the files
// or the environment come to say otherwise.
//
// Keys that state no expiry are dated by the expiry hints that login tools leave,
// such as AWS_CREDENTIAL_EXPIRATION. Roles are assumed for an hour unless the
// profile or an option says otherwise.
func Default(optFns ...func(*config.LoadOptions) error) tokensource.Source[Keys] {
	l, err := newLoader(optFns)
	if err != nil {
		return sealed.Failing[Keys]("aws default credentials", err)
	}
	return seal(l.source())
}

// A chain is the SDK's default chain, built anew for each fetch.
type chain struct {
	*loader
	session string // the name of every role session that has no other
	last    atomic.Pointer[outcome]
	warned  atomic.Bool // that the configuration is not being followed
	watch   fileWatch
	tokens  tokenFile
}

// An outcome is what the latest successful fetch found. Before the first it
// holds at most a plan.
type outcome struct {
	plan    *plan
	first   Keys // at the path's origin, if they were seen
	keys    Keys // at its end
	account account
}

func newChain(l *loader) *chain {
	c := &chain{loader: l, session: newSessionName()}
	c.last.Store(new(outcome))
	return c
}

// settled reports whether the chain has a path to stay on. The last resort
// is one only if it has given keys, since a login may be still to come.
func (o outcome) settled() bool {
	return o.keys != (Keys{}) || o.plan != nil && !o.plan.path.fellThrough()
}

// begin loads the configuration for the program's own clients, and keeps its
// plan: the files may be gone by the first request.
func (c *chain) begin(ctx context.Context) (awssdk.Config, error) {
	c.watch.changed(c.files())
	cfg, err := c.load(ctx, func(*config.LoadOptions) {})
	if err != nil {
		return awssdk.Config{}, err
	}
	c.options.Region = cfg.Region                       // which may have cost a request to instance metadata
	if p, err := c.replan(ctx, outcome{}); err == nil { // or else the first fetch says why not
		c.last.Store(&outcome{plan: p})
	}
	return cfg, nil
}

func (c *chain) String() string {
	switch {
	case c.options.SharedConfigProfile != "":
		return "aws profile " + c.options.SharedConfigProfile
	case c.env.WebIdentityTokenFilePath != "":
		return "aws web identity"
	}
	return "aws default credentials"
}

func (c *chain) Token(ctx context.Context) (token, error) { return c.watch.retrier.Do(ctx, c.attempt) }

func (c *chain) attempt(ctx context.Context) (token, time.Duration, error) {
	f := &fetch{chain: c, last: *c.last.Load()}
	if f.last.plan == nil || f.last.plan.path.origin == fromFile {
		c.watch.settle(ctx, c.files())
	}
	if err := f.choosePlan(ctx); err != nil {
		return token{}, f.rewriteWindow(err), err
	}
	t, err := f.run(ctx)
	if err != nil {
		return token{}, f.rewriteWindow(err), err
	}
	account, err := f.last.account.follow(ctx, f.config, accountOf(t.Value, f.path), t.Value, f.path.hint())
	if err != nil {
		return token{}, 0, err
	}
	c.last.Store(&outcome{plan: f.plan, first: f.first.Value, keys: t.Value, account: account})
	return t, 0, nil
}

// brokenConfiguration is the error of a configuration that has gone wrong in mid-run.
func brokenConfiguration(err error, hint string) error {
	return &tokensource.ExpiredTokenError{Err: err, Hint: "put that right, or else " + hint}
}
