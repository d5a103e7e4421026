package repocheck

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var runMutants = flag.Bool("mutants", false, "break each promise in turn and run the Renewer's tests")

// A mutant breaks one of the promises in docs/renewal.md, by number. The test
// named for that promise must notice.
var mutants = []struct{ name, file, old, broken, test string }{
	{"1 no assumed expiry", "internal/lifetime/rules.go", "Assumed: 10 * time.Minute", "Assumed: 1000 * time.Hour", "ExpiryIsAlwaysKnown"},
	{"1 a slow clock counts", "internal/lifetime/lifetime.go", "min(p.stated.Sub(now.Wall()), p.Lifetime)", "p.stated.Sub(now.Wall())", "ExpiryIsAlwaysKnown"},
	{"1 no wall clock", "internal/lifetime/instant.go", "i.wall < deadline.wall && ", "", "NoClockKeepsADeadToken"},
	{"1 no monotonic clock", "internal/lifetime/instant.go", " && i.mono.Before(deadline.mono)", "", "Simulation"},
	{"2 the earlier of the two", "internal/lifetime/lifetime.go", "min(rules.Buffer, p.Lifetime/2)", "max(rules.Buffer, p.Lifetime/2)", "RenewsAtTheLater"},
	{"2 a hint can postpone", "internal/lifetime/lifetime.go", "min(wait, hinted(now, c, p, left))", "hinted(now, c, p, left)", "IssuersHint"},
	{"2 jitter is later", "internal/lifetime/lifetime.go", "wait -= time", "wait += time", "JitterSpreads"},
	{"3 callers wait for a renewal", "tokensource/wait.go", "now.Before(held.plan.Cutoff) || held", "now.Before(held.plan.Renew) || held", "NobodyWaits"},
	{"3 no margin", "internal/lifetime/lifetime.go", "usable := left - p.Margin()", "usable := left", "NotHandedOutInItsLastMoments"},
	{"3 never quiet", "tokensource/schedule.go", " && r.used.Load()", "", "UnusedRenewerGoesQuiet"},
	{"4 a fetch for each caller", "tokensource/wait.go", "r.flight == nil && !t.Before(attemptAt)", "(r.flight == nil || !w.tried) && !t.Before(attemptAt)", "OneFetchIsShared"},
	{"4 the fetch's timeout shows", "tokensource/failure.go", "errors.New(f.cause.Error())", "errors.Join(f.cause)", "FetchTimeoutNeverLooks"},
	{"4 an empty token passes", "tokensource/fetch.go", "err == nil && token.empty()", "false", "BrokenSource"},
	{"5 a due token is asked for at once", "internal/lifetime/lifetime.go", "wait = left / 2", "wait = 0", "SameTokenBackIsNormal"},
	{"6 a fatal error discards the token", "tokensource/wait.go", "if held == nil {\n\t\treturn false", "if held == nil || r.trouble != nil && r.trouble.last.fatal {\n\t\treturn false", "FailedRenewalKeeps"},
	{"6 no last attempt", "tokensource/trouble.go", "lastChance > 0", "false && lastChance > 0", "FailedRenewalKeeps"},
	{"6 no warning", "tokensource/event.go", "level = slog.LevelWarn", "level = slog.LevelDebug", "FailedRenewalKeeps"},
	{"7 fatal errors are retried", "tokensource/outage.go", "r.trouble != nil && !r.trouble.last.fatal", "r.trouble != nil", "GivesUpAtOnce"},
	{"7 no retry budget", "tokensource/outage.go", "patience = r.retryBudget", "patience = time.Hour", "GivesUpOnAPassingError"},
	{"7 TLS faults pass", "tokensource/failure.go", " || isTLSFault(err)", "", "FailedHandshake"},
	{"8 an attempt for each call", "tokensource/outage.go", "gap := attemptGap", "gap := time.Millisecond", "FatalEndsTheCall"},
	{"8 fatal is for good", "tokensource/outage.go", "gap := attemptGap", "gap := 1000 * time.Hour", "FatalEndsTheCall"},
	{"9 grace from the start", "tokensource/outage.go", " && r.worked", "", "GraceDoesNotApply"},
	{"9 a deadline for each caller", "tokensource/outage.go", "w.since = r.outage.since", "w.since = now.Mono()", "GraceIsOneDeadline"},
	{"10 a replacement for each caller", "tokensource/wait.go", "w.refused != nil && held.token.same(*w.refused)", "w.refused != nil && !w.tried", "RefusalEarnsOne"},
	{"10 no limit on replacements", "tokensource/outage.go", "at = later(at, r.replacements.next())", "_ = at", "ServerThatRefusesEverything"},
	{"11 the AWS SDK retries", "tokensource/expired.go", "RetryableError() bool { return false }", "RetryableError() bool { return true }", "ErrorsStopTheSDKs"},
	{"11 azcore retries", "tokensource/errors.go", "func (final) NonRetriable() ", "func (final) Retriable() ", "ErrorsStopTheSDKs"},
	{"12 a Token prints its value", "tokensource/token.go", `expiry %s}", redact.Mask`, `expiry %s}", t.text()`, "TokenPrintsWithout"},
	{"12 a cause is not masked", "tokensource/failure.go", "f.cause = redact.Error(f.cause, secret)", "", "SecretsStayOut"},
}

// Without -mutants, this only checks that each mutant still fits the code.
func TestABrokenPromiseFailsATest(t *testing.T) {
	sources := files(t, ".go")
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			require.Equal(t, 1, strings.Count(sources[m.file], m.old), "times that %s holds %q", m.file, m.old)
			if !*runMutants {
				return
			}
			mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: mutated}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))
			require.NoError(t, os.WriteFile(mutated, []byte(strings.Replace(sources[m.file], m.old, m.broken, 1)), 0o600))

			out, err := exec.CommandContext(t.Context(), "go", "test", "-C", root, "-overlay", overlay,
				"-vet=off", "-failfast", "-timeout=1m", "-run", m.test, "./tokensource").CombinedOutput()
			require.Error(t, err, "the mutant survived")
			require.Contains(t, string(out), "--- FAIL", "the mutant must fail a test, and not the build")
		})
	}
}
