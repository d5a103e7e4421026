package tokensource

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TestPacer replays the scripts in testdata/pacer. Under each input stands the pace that follows.
//
//	fixed N                              WithMaxFetches, before the first input
//	N run, callers|renewals|none queue   the load from now on
//	N answered|failed|limited after LATENCY
//	N hang                               while other fetches succeed
//	one starts
//	outage ends
func TestPacer(t *testing.T) {
	checkScripts(t, "testdata/pacer", func(s *scriptRun) func(time.Time, string) {
		return (&pacerPlayer{scriptRun: s, pacer: newPacer(0)}).play
	})
}

type pacerPlayer struct {
	*scriptRun
	pacer
	load load
}

var replyKinds = map[string]replyKind{"answered": replyAnswered, "failed": replyFailed, "limited": replyRateLimited}

func (p *pacerPlayer) play(now time.Time, input string) {
	words := strings.Fields(input)
	switch kind, isReply := replyKinds[words[1]]; {
	case words[1] == "run,":
		p.load = load{held: p.number(words[0]), queued: words[2] != "none", pressed: words[2] == "callers"}
		return
	case isReply:
		r := reply{kind: kind, began: now.Add(-p.duration(words[3])), concurrency: p.load.held}
		for range p.number(words[0]) {
			p.replied(now, r, p.load)
		}
	case words[1] == "hang":
		for range p.number(words[0]) {
			p.concurrency.stalled(now)
		}
	case words[0] == "fixed":
		p.pacer = newPacer(p.number(words[1]))
	case input == "one starts":
		p.rate.started(now)
	case input == "outage ends":
		p.concurrency.outageEnded(now)
	default:
		require.Fail(p.t, "unknown input", input)
	}

	pace := fmt.Sprint(p.concurrency.slots(), " slots")
	if p.rate.perSecond > 0 {
		pace += fmt.Sprintf(", a start every %v", p.rate.nextStart().Sub(p.rate.startedAt).Round(100*time.Microsecond))
	}
	p.say(pace)
}

func (p *pacerPlayer) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(p.t, err)
	return n
}
