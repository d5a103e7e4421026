package repocheck

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	howMany = flag.String("mutants", "3", `how many mutants to apply, or "all"`)
	seed    = flag.Uint64("mutant-seed", rand.Uint64(), "which ones to draw")
)

// A mutant breaks one of the promises in docs/renewal.md, by number, or another
// behaviour of the core's. The test named for it must notice.
var mutants = []struct{ name, file, old, broken, test string }{
	{"1 no assumed expiry", "internal/lifetime/rules.go", "Assumed: 10 * time.Minute", "Assumed: 1000 * time.Hour", "ExpiryIsAlwaysKnown"},
	{"1 a slow clock counts", "internal/lifetime/lifetime.go", "min(p.stated.Sub(now.Wall()), p.Lifetime)", "p.stated.Sub(now.Wall())", "ExpiryIsAlwaysKnown"},
	{"1 no wall clock", "internal/lifetime/instant.go", "i.wall < deadline.wall && ", "", "NoClockKeepsADeadToken"},
	{"1 no monotonic clock", "internal/lifetime/instant.go", " && i.mono.Before(deadline.mono)", "", "Simulation"},
	{"2 the earlier of the two", "internal/lifetime/lifetime.go", "min(rules.Buffer, p.Lifetime/2)", "max(rules.Buffer, p.Lifetime/2)", "RenewsAtTheLater"},
	{"2 a hint can postpone", "internal/lifetime/lifetime.go", "min(wait, hinted(now, c, p, left))", "hinted(now, c, p, left)", "IssuersHint"},
	{"2 jitter is later", "internal/lifetime/lifetime.go", "wait -= time", "wait += time", "JitterSpreads"},
	{"3 callers wait for a renewal", "tokensource/machine.go", "case now.Before(m.token.plan.Cutoff), m.out", "case m.out", "NobodyWaits"},
	{"3 no margin", "internal/lifetime/lifetime.go", "usable := left - p.Margin()", "usable := left", "NotHandedOutInItsLastMoments"},
	{"3 never quiet", "tokensource/machine.go", " || !m.used && m.watchers == 0", "", "UnusedRenewerGoesQuiet"},
	{"4 a fetch for each caller", "tokensource/machine.go", "if m.fetch != nil || m.closed {", "if m.fetch != nil && !m.fetch.running || m.closed {", "OneFetchIsShared"},
	{"4 the fetch's timeout shows", "tokensource/failure.go", "errors.New(f.cause.Error())", "errors.Join(f.cause)", "FetchTimeoutNeverLooks"},
	{"4 an empty token passes", "tokensource/fetch.go", "err == nil && token.empty()", "false", "BrokenSource"},
	{"5 a due token is asked for at once", "internal/lifetime/lifetime.go", "wait = left / 2", "wait = 0", "SameTokenBackIsNormal"},
	{"6 a fatal error discards the token", "tokensource/machine.go", "case m.token == nil:\n\t\treturn phaseEmpty", "case m.token == nil, m.failures != nil && m.failures.last.fatal():\n\t\treturn phaseEmpty", "FailedRenewalKeeps"},
	{"6 no last attempt", "tokensource/machine_fetch.go", "lastChance > 0", "false && lastChance > 0", "FailedRenewalKeeps"},
	{"6 no warning", "tokensource/event.go", "level = slog.LevelWarn", "level = slog.LevelDebug", "FailedRenewalKeeps"},
	{"7 fatal errors are retried", "tokensource/machine_wait.go", "s != nil && !s.last.fatal()", "s != nil", "GivesUpAtOnce"},
	{"7 no retry budget", "tokensource/machine_wait.go", "w.since.Add(m.retryBudget)", "w.since.Add(time.Hour)", "GivesUpOnATransientError"},
	{"7 TLS faults pass", "tokensource/failure.go", ", f.tls && !reachedIssuer:", ":", "FailedHandshake"},
	{"8 an attempt for each call", "tokensource/machine.go", "gap := attemptGap", "gap := time.Millisecond", "FatalEndsTheCall"},
	{"8 fatal is for good", "tokensource/machine.go", "gap := attemptGap", "gap := 1000 * time.Hour", "FatalEndsTheCall"},
	{"9 grace from the start", "tokensource/machine_wait.go", " && m.worked", "", "GraceDoesNotApply"},
	{"9 a deadline for each caller", "tokensource/machine_wait.go", "w.since = m.waitState.since", "w.since = now.Mono()", "GraceIsOneDeadline"},
	{"10 a replacement for each caller", "tokensource/machine_wait.go", "case phase.usable() && !m.token.is(w.old):", "case phase.usable() && (w.old == nil || w.tried && !m.token.is(w.old)):", "RefusalEarnsOne"},
	{"10 no limit on replacements", "tokensource/machine.go", "at = later(at, m.replacements.next())", "_ = at", "ServerThatRefusesEverything"},
	{"11 the AWS SDK retries", "tokensource/expired.go", "RetryableError() bool { return false }", "RetryableError() bool { return true }", "ErrorsStopTheSDKs"},
	{"11 azcore retries", "tokensource/errors.go", "func (*renewerError) NonRetriable() ", "func (*renewerError) Retriable() ", "ErrorsStopTheSDKs"},
	{"12 a Token prints its value", "tokensource/token.go", `expiry %s}", redact.Mask`, `expiry %s}", t.text()`, "TokenPrintsWithout"},
	{"12 a cause is not masked", "tokensource/failure.go", "f.cause = redact.Error(f.cause, secrets...)", "", "SecretsStayOut"},
	{"a fresh token ignores the wall clock", "internal/lifetime/instant.go", "return t.UnixNano() < i.wall", "return true", "NoClockKeepsADeadToken"},
	{"a fresh token is never withdrawn", "tokensource/machine.go", " || m.phase(now) != phaseFresh", "", "NoClockKeepsADeadToken"},
	{"a late success restores the grace", "tokensource/machine.go", " && refusalsSeen == m.refusals", "", "SuccessFromBeforeARefusal"},
	{"a stream uses up the replay", "tokensource/call.go", "!now.Before((*c.token).plan.Cutoff) && ctx.Err() == nil", "false", "StreamIsReplayed"},
	{"a lease is never extended", "tokensource/machine_fetch.go", "(token.Leased || prev.Leased) && plan", "false && plan", "LeaseIsExtended"},
	{"a derived token outlives its parent", "tokensource/derive.go", "if from.ExpiryAssumed || ", "if true || ", "DerivedTokenDies"},
	{"a Group has no limit", "tokensource/pacer.go", "if maxFetches > 0 {", "if false {", "FetchThatACallerWaitsFor"},
	{"a Group never backs off as one", "tokensource/breaker.go", "return b.failedKeys > members/2 || b.newFailures >= conclusiveFailures", "return false", "SmallGroupBacksOff"},
	{"an overdue fetch is not failing", "tokensource/machine_winddown.go", "m.failing() != nil || m.fetchOverdue(now)", "m.failing() != nil", "OverdueFetch"},
}

// Every mutant must still fit the code, and those that are drawn are applied.
func TestABrokenPromiseFailsATest(t *testing.T) {
	sources := files(t, ".go")
	drawn := rand.New(rand.NewPCG(*seed, 0)).Perm(len(mutants))
	if *howMany != "all" {
		n, err := strconv.Atoi(*howMany)
		require.NoError(t, err)
		drawn = drawn[:min(n, len(drawn))]
	}
	t.Logf("repeat this run with -mutant-seed=%d", *seed)
	for i, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			require.Equal(t, 1, strings.Count(sources[m.file], m.old), "times that %s holds %q", m.file, m.old)
			if testing.Short() || !slices.Contains(drawn, i) {
				return
			}
			mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: mutated}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))
			require.NoError(t, os.WriteFile(mutated, []byte(strings.Replace(sources[m.file], m.old, m.broken, 1)), 0o600))

			out, err := exec.CommandContext(t.Context(), "go", "test", "-C", root, "-overlay", overlay,
				"-vet=off", "-failfast", "-timeout=3m", "-run", m.test, "./tokensource").CombinedOutput()
			require.Error(t, err, "the mutant survived")
			require.Regexp(t, "(?m)^(--- FAIL|panic:)", string(out), "the mutant must fail a test, and not the build")
		})
	}
}
