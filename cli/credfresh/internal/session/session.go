package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet"
	"github.com/credfresh/credfresh/cli/credfresh/internal/workspace"
	"github.com/credfresh/credfresh/tokensource"
)

// A Plan says what a Session serves, and to whom.
type Plan struct {
	Options
	Specs           []*credential.Spec
	SecretVariables []string          // which programs must not inherit
	Variables       map[string]string // which programs get, beside those of the outlets
	Reserved        []string          // files that no outlet may write

	Program []string // empty under serve
	Stop    StopRule
}

// A Session is some credentials and their outlets, which exec and serve have in common.
type Session struct {
	plan   Plan
	host   *outlet.Host
	guard  *guard
	opener *Opener
	end    func() // stops serving; it may be called again
}

// Start gets each credential and begins to serve it. ctx limits only the start.
func Start(ctx context.Context, plan Plan) (*Session, error) {
	// A warning written to a pipe that has closed would otherwise end this
	// process, and the endpoint with it. Ignoring the signal would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, tokensource.Permanent(fmt.Errorf("cannot listen on loopback: %w", err))
	}
	s := newSession(ctx, plan, listener)
	creds, err := s.open(ctx)
	if err == nil {
		err = s.serve(creds)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.host.Files.ClearIfKilled(child.Job{})
	return s, nil
}

func newSession(ctx context.Context, plan Plan, listener net.Listener) *Session {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Session{plan: plan, guard: newGuard(ctx, plan.Stop)}
	s.host = &outlet.Host{
		Env: childenv.Current(), Server: endpoint.Serve(listener), Files: &workspace.Workspace{}, Run: s.guard,
		Program: plan.Program, Reserved: plan.Reserved, Grace: plan.Grace, LifetimeStated: plan.LifetimeStated,
	}
	s.host.Env.Unset(plan.SecretVariables...)
	for name, value := range plan.Variables {
		s.host.Env.Set(name, value)
	}
	if plan.Program != nil {
		s.host.Server.Explain = message.Shorten
	}
	s.end = sync.OnceFunc(func() {
		_ = s.host.Server.Close() // nothing is lost with a listener
		cancel()
		for _, f := range slices.Backward(s.guard.atEnd) {
			f()
		}
	})
	return s
}

// open gets the first value of each credential, in turn, since any may prompt.
func (s *Session) open(ctx context.Context) (creds []*credential.Credential, err error) {
	if s.opener, err = NewOpener(s.plan.Specs, s.plan.Options); err != nil {
		return nil, err
	}
	s.opener.extra = func(spec *credential.Spec) []tokensource.Option {
		if !slices.Contains(s.plan.Specs, spec) {
			return nil // the credential that is made from it reports its failures
		}
		return []tokensource.Option{tokensource.WithGrace(s.plan.Grace), tokensource.WithObserver(message.Renewals(spec.Advise))}
	}
	for _, spec := range s.plan.Specs {
		for _, o := range outlet.Outlets {
			if err := spec.Settings.Ready(o.Keys); err != nil {
				return nil, tokensource.Permanent(err)
			}
		}
		cred, err := s.opener.Open(ctx, spec)
		if err != nil {
			return nil, err
		}
		creds = append(creds, cred)
	}
	for _, cred := range creds {
		if _, err := cred.Get(ctx); err != nil {
			return nil, err
		}
	}
	return creds, nil
}

// serve keeps the credentials renewed, and starts the outlets that take any.
func (s *Session) serve(creds []*credential.Credential) error {
	for _, cred := range creds {
		s.guard.Keep(cred)
		s.guard.warnOfMargin(cred.Status())
		if err := cred.Login.Unrenewable; err != nil {
			message.Say(err.Error())
		}
	}
	for _, o := range outlet.Outlets {
		taken := slices.DeleteFunc(slices.Clone(creds), func(cred *credential.Credential) bool { return !o.Takes(cred.Spec) })
		if len(taken) == 0 {
			continue
		}
		if err := o.Start(s.guard.ctx, s.host, taken); err != nil {
			return tokensource.Permanent(err)
		}
	}
	return nil
}

// Env returns the environment that leads programs to the outlets.
func (s *Session) Env() childenv.Env { return s.host.Env }

// Secrets returns those that the environment holds, and that open the outlets.
func (s *Session) Secrets() []string { return s.host.Server.Secrets() }

// An Outcome says how a program ended.
type Outcome struct {
	Code        int
	Interrupted bool // it died of an interrupt that this process got too

	// If a credential explains the end, these say how.
	Happened string
	Cause    error
}

// Run runs the program to its end. signals are those caught since before Start.
func (s *Session) Run(signals child.Signals) Outcome {
	program := s.plan.Program[0]
	result, err := child.Run(child.Spec{
		Args: s.plan.Program, Env: s.host.Env, Signals: signals, Say: message.Say, Started: s.host.Files.ClearIfKilled,
		Stops: s.guard.stops, OnlyTerraform: s.plan.Stop.OnlyTerraform,
	})
	if failed := new(child.StartError); errors.As(err, &failed) {
		return Outcome{Code: failed.Code, Cause: &exit.Error{Code: failed.Code, Cause: failed.Error()}}
	}
	s.end() // a request that is still waiting counts as refused
	switch refusal := s.host.Server.Refusal(); {
	case result.Stopped != nil:
		return Outcome{Code: exit.Code(result.Stopped), Happened: "stopped " + program + " early", Cause: result.Stopped}
	case result.Code != 0 && refusal != nil && !result.Signaled:
		return Outcome{Code: exit.Code(refusal), Happened: fmt.Sprintf("%s ended with code %d after it was refused a credential", program, result.Code), Cause: refusal}
	default:
		return Outcome{Code: result.Code, Interrupted: result.Interrupted}
	}
}

// Close stops serving, closes the credentials and removes the files.
func (s *Session) Close() {
	s.end()
	if s.opener != nil {
		_ = s.opener.Close() // Renewers always return nil
	}
	if err := s.host.Files.Clear(); err != nil {
		message.Say(err.Error())
	}
}
