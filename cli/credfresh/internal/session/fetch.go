package session

import (
	"context"
	"os"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/cache"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/source"
	"github.com/credfresh/credfresh/tokensource"
)

// A CacheMode says what [Fetch] does with the cache.
type CacheMode int

// The ways to use the cache.
const (
	NoCache      CacheMode = iota
	UseCache               // keep the value until it is due for renewal
	RefreshCache           // drop what is kept first
)

// Fetch gets one value of a credential.
func Fetch(ctx context.Context, spec *credential.Spec, o Options, mode CacheMode) (credential.Value, error) {
	// A later fetch by this process is no loop.
	defer func(callers string) { _ = os.Setenv(callersVariable, callers) }(os.Getenv(callersVariable))
	// This comes before the cache, whose lock a caller may be holding.
	opener, err := NewOpener([]*credential.Spec{spec}, o)
	if err != nil {
		return credential.Value{}, err
	}
	defer opener.Close()
	fetch := func(ctx context.Context) (credential.Value, error) {
		cred, err := opener.Open(ctx, spec)
		if err != nil {
			return credential.Value{}, err
		}
		value, err := cred.Get(ctx)
		if err == nil && mode == RefreshCache && source.StoresLogin(spec) { // the value may be the stored one
			value, err = cred.Replace(ctx, value)
			err = spec.Advise(err)
		}
		return value, err
	}
	switch {
	case mode == NoCache, source.StoresLogin(spec):
		return fetch(ctx)
	case spec.Kind == credential.AWSKeys:
		keys, err := cached(ctx, identityOf(o, spec), mode, fetch, credential.AsKeys)
		return credential.With(keys, credential.Secret{Keys: keys.Value}), err
	default:
		token, err := cached(ctx, identityOf(o, spec), mode, fetch, credential.AsToken)
		return credential.With(token, credential.Secret{Token: token.Value}), err
	}
}

func cached[T string | aws.Keys](ctx context.Context, id cache.Identity, mode CacheMode,
	fetch tokensource.Func[credential.Secret], convert func(credential.Value) tokensource.Token[T],
) (tokensource.Token[T], error) {
	return cache.Token(ctx, id, func(ctx context.Context) (tokensource.Token[T], error) {
		value, err := fetch(ctx)
		return convert(value), err
	}, mode == RefreshCache)
}

// identityOf describes all that the settings say about who gets some credentials.
func identityOf(o Options, specs ...*credential.Spec) cache.Identity {
	id := cache.Identity{Source: specs[0].Type, Assumed: o.Assumed}
	for _, spec := range specs {
		for ; spec != nil; spec = spec.From {
			t := source.Find(spec.Type)
			uses := spec.Settings.Uses(t.Keys)
			id.Args = append(append(id.Args, "["+spec.Type+" "+spec.Name+"]"), uses.Values...)
			if dir := spec.Settings.Dir(); uses.RunsCommand && dir != "" {
				id.Dir = dir
			} else if uses.RunsCommand {
				id.Local = true
			}
			if t.Inputs != nil {
				inputs, local := t.Inputs(spec.Settings)
				id.Args, id.Local = append(id.Args, inputs...), id.Local || local
			}
		}
	}
	return id
}
