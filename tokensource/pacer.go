package tokensource

import "time"

// A pacer finds the pace that a Group's issuer can bear: how many fetches may
// run at once, and how often one may start. Like the machine, it has no lock,
// clock or I/O. The scripts in testdata/pacer show it step by step.
type pacer struct {
	concurrency concurrencyLimit
	rate        rateLimit
}

// A reply is how one fetch ended, as far as that says anything about the issuer.
type reply struct {
	kind        replyKind
	began       time.Time
	concurrency int           // the slots that were held when it began, with its own
	pause       time.Duration // what the issuer asked for
}

type replyKind uint8

const (
	replyAnswered    replyKind = iota // a token, or a verdict on one key
	replyFailed                       // a transient failure
	replyRateLimited                  // the issuer asked for fewer requests
)

// A load is what the Group has in hand when a reply comes.
type load struct {
	held    int  // slots, with the reply's own
	queued  bool // a fetch is in the queue
	pressed bool // one of those has a caller, or is about to miss its expiry
}

// newPacer returns a pacer with exactly maxFetches slots or, if that is zero,
// with as many as the issuer can bear.
func newPacer(maxFetches int) pacer {
	if maxFetches > 0 {
		return pacer{concurrency: concurrencyLimit{least: maxFetches, most: maxFetches}}
	}
	return pacer{concurrency: concurrencyLimit{least: initialSlots, most: maxSlots}}
}

// replied takes the end of a fetch.
func (p *pacer) replied(now time.Time, r reply, l load) {
	switch r.kind {
	case replyAnswered:
		p.concurrency.answered(now, r, l)
		p.rate.answered(now, l.queued)
	case replyRateLimited:
		p.concurrency.failed()
		p.rate.limited(now, r)
	case replyFailed:
		p.concurrency.failed()
	}
}
