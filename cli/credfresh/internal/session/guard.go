package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/tokensource"
)

// DefaultStopBefore is how long Terraform gets to save its state, unless the user says otherwise.
const DefaultStopBefore = 5 * time.Minute

// A StopRule says when the program is stopped, if renewal is failing. The zero value means never.
type StopRule struct {
	Before        time.Duration // of expiry
	OnlyTerraform bool          // as by default: only while Terraform is among the program's processes
}

// A guard looks after the credentials of a running program. The program asks
// seldom, and a Renewer that nobody uses would go quiet.
type guard struct {
	ctx   context.Context
	rule  StopRule
	stops chan child.Stop // nil if the rule is never to stop
	kept  sync.Map        // the Renewers, as keys
	atEnd []func()
}

func newGuard(ctx context.Context, rule StopRule) *guard {
	g := &guard{ctx: ctx, rule: rule}
	if rule.Before > 0 {
		g.stops = make(chan child.Stop)
	}
	return g
}

func (g *guard) AtEnd(f func()) { g.atEnd = append(g.atEnd, f) }

func (g *guard) Keep(cred *credential.Credential) {
	if _, known := g.kept.LoadOrStore(renewersOf(cred), true); known {
		return
	}
	go func() {
		for range cred.Watch(g.ctx) {
			<-g.ctx.Done() // a loop that asked for more would spend the program's grace
		}
	}()
	if g.stops != nil {
		go g.watch(cred)
	}
}

type renewers struct {
	token *tokensource.Renewer[string]
	keys  *tokensource.Renewer[aws.Keys]
}

func renewersOf(cred *credential.Credential) renewers { return renewers{cred.Token, cred.Keys} }

// warnOfMargin speaks up if a margin that the user chose cannot be kept.
func (g *guard) warnOfMargin(status tokensource.Status) {
	switch lead := status.Expiry.Sub(status.RenewAt); {
	case g.stops == nil || g.rule.OnlyTerraform:
	case status.ExpiryAssumed:
		message.Say(fmt.Sprintf("%s states no expiry, so --stop-before cannot act on it", status.Name))
	case g.rule.Before > lead+time.Second:
		message.Say(fmt.Sprintf("--stop-before %s acts as %s, since %s is first renewed that long before it expires",
			message.Duration(g.rule.Before), message.Duration(lead), status.Name))
	}
}

// watch calls for a stop each time that cred is about to run out.
func (g *guard) watch(cred *credential.Credential) {
	for g.ctx.Err() == nil {
		ctx, cancel := cred.WindDown(g.ctx, g.rule.Before)
		<-ctx.Done()
		cancel()
		cause, status := context.Cause(ctx), cred.Status()
		if !errors.Is(cause, tokensource.ErrExpiredToken) {
			return
		}
		failure := exit.Explain(cred.Advise(cause))
		if status.LastError != nil {
			failure.Code = exit.Code(status.LastError) // to the library, a wrong setting ends a login too
		}
		over := func() bool { return cred.Status().Expiry.After(status.Expiry) }
		g.callForStop(g.ctx, child.Stop{Expiry: status.Expiry, Cause: failure, Over: over})
		for !over() && g.ctx.Err() == nil {
			sleep(g.ctx, time.Second)
		}
	}
}

func (g *guard) callForStop(ctx context.Context, stop child.Stop) {
	select {
	case g.stops <- stop:
	case <-ctx.Done():
	}
}

func (g *guard) Undelivered(subject string, cause error, expiry time.Time) (delivered func()) {
	ctx, cancel := context.WithCancel(g.ctx)
	failure := exit.Explain(cause)
	failure.Subject, failure.Advice = subject, cmp.Or(failure.Advice, "see that "+subject+" can be written")
	go func() {
		for again := true; again; again = sleep(ctx, time.Minute) {
			happened := "the program is not getting its renewed credential"
			if left := time.Until(expiry); left > 0 {
				happened += " (" + message.Duration(left) + " left)"
			}
			message.Fail(happened, failure)
		}
	}()
	if g.stops != nil && !expiry.IsZero() {
		go func() {
			if sleep(ctx, time.Until(expiry)-g.rule.Before) {
				g.callForStop(ctx, child.Stop{Expiry: expiry, Cause: failure, Over: func() bool { return ctx.Err() != nil }})
			}
		}()
	}
	return func() {
		cancel()
		message.Recovered(subject)
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
