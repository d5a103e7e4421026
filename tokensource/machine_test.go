package tokensource

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// TestMachine replays the scripts in testdata/machine, which need no goroutine
// and no clock. A line of a script is a time and an input, and the indented
// lines under it are the work that must follow. Backoff has no jitter here.
//
//	grace DURATION                an option, before the first input
//	NAME calls                    a caller wants a token
//	NAME watches                  as Watch does
//	NAME winds down MARGIN
//	NAME is refused               with the cached token, and wants another
//	NAME is maybe refused
//	NAME leaves                   its context ends
//	accepted                      a request went through
//	token VALUE LIFETIME          the fetch ends with a token
//	fails transient|permanent|login
//	timer                         it fires
//	close
func TestMachine(t *testing.T) {
	checkScripts(t, "testdata/machine", func(s *scriptRun) func(time.Time, string) {
		p := &player{scriptRun: s, waiters: map[string]*waiter[string]{}}
		p.settings = newSettings(nil)
		p.backoffJitter = 0
		return func(now time.Time, input string) { p.play(lifetime.At(now), input) }
	})
}

// A player is the shell of a scripted machine.
type player struct {
	machine[string]
	*scriptRun
	waiters map[string]*waiter[string]
	began   lifetime.Instant // of the running fetch
}

func (p *player) play(now lifetime.Instant, input string) {
	timer := p.wakeAt
	if input == "timer" {
		require.Equal(p.t, timer.Sub(scriptStart), now.Mono().Sub(scriptStart), "when the timer is set for")
	}
	p.apply(now, strings.Fields(input))
	if p.work.startFetch {
		p.began = now
		p.fetchBegan(now, false)
	}

	work := p.takeWork()
	for _, e := range work.events {
		p.say("event:", string(e.Kind))
	}
	for _, w := range work.answered {
		for name := range p.waiters {
			if p.waiters[name] == w {
				p.say(name, "gets", describeAnswer(w))
			}
		}
	}
	if work.startFetch {
		p.say("start a fetch")
	}
	if !p.wakeAt.IsZero() && !p.wakeAt.Equal(timer) {
		p.say("set the timer for", p.wakeAt.Sub(scriptStart).String())
	}
}

func (p *player) apply(now lifetime.Instant, words []string) {
	switch words[0] {
	case "grace":
		p.grace = p.duration(words[1])
	case "accepted":
		p.serverAccepted(now, p.refusals)
	case "token":
		p.fetchEnded(now, fetchResult[string]{began: p.began, token: Token[string]{Value: words[1], Expiry: now.Wall().Add(p.duration(words[2]))}})
	case "fails":
		err := map[string]error{"transient": io.EOF, "permanent": Permanent(io.EOF), "login": &ExpiredTokenError{}}[words[1]]
		p.fetchEnded(now, fetchResult[string]{began: p.began, failure: classify(err, nil, false)})
	case "timer":
		p.timerFired(now)
	case "close":
		p.close(now)
	default:
		p.applyCaller(now, words[0], strings.Join(words[1:], " "))
	}
}

func (p *player) applyCaller(now lifetime.Instant, name, action string) {
	w := &waiter[string]{}
	switch margin, windsDown := strings.CutPrefix(action, "winds down "); {
	case action == "calls":
		if token := p.callerCame(now); token != nil {
			p.say(name, "gets", token.Value)
			return
		}
	case action == "leaves":
		p.callerLeft(now, p.waiters[name], context.Canceled)
		return
	case action == "is refused":
		w.need, w.old = needReplacement, &p.token.Token
		p.serverRefused(now, *w.old, io.EOF, true)
	case action == "is maybe refused":
		w.need, w.old = needTryReplacement, &p.token.Token
		p.serverRefused(now, *w.old, io.EOF, false)
	case action == "watches":
		w.need, w.old = needChange, &p.token.Token
		p.watchersChanged(now, 1)
	case windsDown:
		w.need, w.margin = needStop, p.duration(margin)
		p.watchersChanged(now, 1)
	default:
		require.Failf(p.t, "unknown input", "%s %s", name, action)
	}
	p.waiters[name] = w
	p.callerWaits(now, w)
}

func describeAnswer(w *waiter[string]) string {
	switch {
	case w.token != nil:
		return w.token.Value
	case w.err == nil:
		return "nothing, so the refusal stands"
	case IsOutage(w.err):
		return "an outage"
	case NeedsLogin(w.err):
		return "an ended login"
	default:
		return "a permanent error"
	}
}
