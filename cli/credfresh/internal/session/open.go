// Package session opens credentials, starts their outlets, and runs and stops the program.
package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/source"
	"github.com/credfresh/credfresh/tokensource"
)

// Options are the settings that apply to every credential.
type Options struct {
	Assumed        time.Duration // the lifetime of a value that states none
	LifetimeStated bool          // the user gave Assumed, so it is taken at its word
	RetryFor       time.Duration
	Grace          time.Duration

	// ForPrograms says that programs will take the credentials for their own.
	ForPrograms bool
}

// An Opener opens each credential once, and closes them all.
type Opener struct {
	run    source.Run
	extra  func(*credential.Spec) []tokensource.Option // optional
	opened []*credential.Credential                    // parents first
}

// NewOpener returns an Opener for specs and those that they are made from. It fails
// if this process is the result of one of them calling credfresh for itself.
func NewOpener(specs []*credential.Spec, o Options) (*Opener, error) {
	return &Opener{run: source.Run{Assumed: o.Assumed, RetryFor: o.RetryFor, ForPrograms: o.ForPrograms}}, enter(specs, o)
}

// Open returns the credential for spec. It sends no request, unless a person must answer a prompt.
func (o *Opener) Open(ctx context.Context, spec *credential.Spec) (*credential.Credential, error) {
	if i := slices.IndexFunc(o.opened, func(cred *credential.Credential) bool { return cred.Spec == spec }); i >= 0 {
		return o.opened[i], nil
	}
	t, request := source.Find(spec.Type), &source.Request{Spec: spec, Run: &o.run}
	if err := spec.Settings.Ready(t.Keys); err != nil {
		return nil, tokensource.Permanent(err)
	}
	var err error
	if spec.From != nil {
		if request.Parent, err = o.Open(ctx, spec.From); err != nil {
			return nil, err
		}
	}
	if o.extra != nil {
		request.Extra = o.extra(spec)
	}
	cred, err := t.Open(ctx, request)
	if err != nil {
		return nil, spec.Advise(err)
	}
	o.opened = append(o.opened, cred)
	return cred, nil
}

// Close closes what has been opened, which stops any tools that are running.
func (o *Opener) Close() (err error) {
	for _, cred := range slices.Backward(o.opened) {
		err = errors.Join(err, cred.Close())
	}
	return err
}
