package tokensource

import "time"

const (
	initialSlots = 16
	maxSlots     = 1024

	// tolerableSlowdown is how much slower replies may get before the issuer
	// counts as falling behind.
	tolerableSlowdown = 1.5

	// recoveryTime is how long an issuer is spared after an outage.
	recoveryTime = time.Minute
)

// A concurrencyLimit is how many fetches may run at once.
//
// It is TCP's slow start with the delay signal of TCP Vegas. Each answer adds a
// slot, which doubles the limit in a round trip, for as long as replies take
// little longer than they do at the least concurrency. Slow replies and failures
// take slots away. Slots that go unused lapse, as in RFC 2861, so each burst
// finds its own pace.
type concurrencyLimit struct {
	least, most int
	added       float64 // slots above the least

	baseline movingAverage // the latency at the least concurrency
	recent   movingAverage

	recoveringUntil time.Time
}

func (c *concurrencyLimit) slots() int { return c.least + int(c.added) }

func (c *concurrencyLimit) adaptive() bool { return c.least < c.most }

func (c *concurrencyLimit) answered(now time.Time, r reply, l load) {
	latency := now.Sub(r.began)
	c.recent.add(latency, 8)
	if r.concurrency <= c.least {
		c.baseline.add(latency, 32)
	}
	switch {
	case c.slow():
		c.add(-0.5)
	case l.pressed:
		c.widen(now)
	}
	// Retries may hold only half of the slots, and must still be able to add one.
	c.added = min(c.added, float64(max(0, 2*(l.held+1)-c.least)))
}

// failed takes away three slots, so the limit falls once a quarter of the fetches fail.
func (c *concurrencyLimit) failed() { c.add(-3) }

// stalled notes that a fetch hangs while the issuer answers others. It counts as
// an answer, or a burst of such keys would keep callers waiting behind it.
func (c *concurrencyLimit) stalled(now time.Time) {
	if !c.slow() {
		c.widen(now)
	}
}

// outageEnded starts afresh, and more slowly.
func (c *concurrencyLimit) outageEnded(now time.Time) {
	c.added, c.recoveringUntil = 0, now.Add(recoveryTime)
}

// stallTimeout is how long a fetch may take before it seems to hang.
func (c *concurrencyLimit) stallTimeout() time.Duration { return max(time.Second, 4*c.baseline.value) }

func (c *concurrencyLimit) slow() bool {
	return float64(c.recent.value) > tolerableSlowdown*float64(c.baseline.value)
}

func (c *concurrencyLimit) widen(now time.Time) {
	if now.Before(c.recoveringUntil) {
		c.add(0.25)
	} else {
		c.add(1)
	}
}

func (c *concurrencyLimit) add(slots float64) {
	c.added = min(max(c.added+slots, 0), float64(c.most-c.least))
}

// A movingAverage is the mean of its first samples, and exponential after those.
type movingAverage struct {
	value   time.Duration
	samples int
}

func (a *movingAverage) add(sample time.Duration, window int) {
	a.samples = min(a.samples+1, window)
	a.value += (sample - a.value) / time.Duration(a.samples)
}
