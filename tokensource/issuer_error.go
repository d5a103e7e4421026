package tokensource

import (
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
)

// IssuerError is for a [Source] whose HTTP request brought no token. Put the
// issuer's code and reason in cause, since the body is not read. It returns
// cause, masked, and marked by the structure of the reply:
//
//   - 408, 425, 429 and 5xx are transient. So is no reply (a nil resp), and one
//     from something else in the issuer's place: a redirect, a proxy's 407 or
//     an HTML page.
//   - Any status is transient if the issuer says that it is busy, that it limits
//     the rate or that it could not reach something itself: by a header such as
//     Retry-After, or by a code or words in cause.
//   - Any other 4xx is the issuer saying no, and is [Permanent]. If the Source has
//     worked before, its Renewer first asks twice more within three seconds.
//
// Any pause that the reply asks for is passed on as by [RetryAfter], and a 429 that
// names none asks for a pause of zero. If cause is nil, the status stands in for it.
//
// Where the request spent a person's grant, such as a refresh token, a "no" means
// that the login has ended. So if [IsFatal] is true of the result, return an
// [*ExpiredTokenError] around cause instead.
func IssuerError(resp *http.Response, cause error) error {
	if resp == nil {
		return redact.Error(cause)
	}
	return IssuerStatusError(resp.StatusCode, resp.Header, cause)
}

// IssuerStatusError is [IssuerError] for an SDK that keeps the response to
// itself. header may be nil, and a status of zero means that no reply came.
func IssuerStatusError(status int, header http.Header, cause error) error {
	if cause == nil {
		cause = fmt.Errorf("the issuer answered %s", strings.TrimSpace(strconv.Itoa(status)+" "+http.StatusText(status)))
	}
	err := redact.Error(cause)
	switch pause, asked := requestedPause(status, header, time.Now()); {
	case pause > 0, status == http.StatusTooManyRequests:
		return RetryAfter(err, pause)
	case asked, !saidNo(status, header), saysBusy(err.Error()):
		return err
	default:
		return Permanent(&rejectedError{mark{err}})
	}
}

func saidNo(status int, header http.Header) bool {
	switch status {
	case http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return status/100 == 4 && mediaType != "text/html" && mediaType != "application/xhtml+xml"
}

// busyWords is the one table of how issuers say "not now" under a status that says "no".
var busyWords = regexp.MustCompile(`(?i)` + strings.Join([]string{
	// It is failing. The first is any code, such as temporarily_unavailable or RequestTimeout.
	`(?:^|: |, |error )[\w.]*(?:unavailable|timeout)\w*(?:$|:| \()`,
	`(?:temporarily|currently|service|server|backend)(?: is)?.?(?:unavailable|busy|overloaded)`,
	`(?:server|backend|internal|transient).?(?:error|failure)|under maintenance`,
	`(?:try again|retry)(?: \w+){0,2} (?:later|shortly|in a (?:few|moment|while))`,

	// It limits the rate, or is still at work on the same request.
	`slow.?down|rate.?(?:limit|exceeded)|too.?many.?(?:concurrent.)?requests|throttl|resource.exhausted`,
	`(?:request|bandwidth).?limit.?exceeded|limitexceededexception|throughput.?exceeded|quota.?exceeded`,
	`already (?:being processed|in progress)|(?:request|transaction).?(?:not.?complete|in.?progress)|concurrent (?:request|refresh)`,

	// It could not reach something itself, such as the issuer of an assertion.
	`(?:error|unable|failed|could ?n[o']t|cannot)(?: to| in| while)? (?:connect|reach|contact)(?:ing)?\b|communication.?error`,
	`(?:error|unable|failed|could ?n[o']t|cannot)(?: to)? (?:fetch|retriev|download)\w*(?: \w+){0,3} (?:keys?|jwks|key ?set|discovery)\b|fetching keys|get keys failed`,
	`connection (?:refused|reset)|i/o timeout|deadline exceeded|no such host|dial tcp|handshake timeout|network (?:error|is unreachable)`,
}, "|"))

var (
	// An address or a path says nothing, even that of a service named "rate-limiter".
	// A person's session that is unavailable or has timed out is over.
	notAboutIssuer = regexp.MustCompile(`(?i)\w+://\S+|\barn:\S+|[\w.+-]+@[\w.-]+|[\w.-]*(?:/[\w.-]+){2,}|(?:session|account|user|idle).?(?:unavailable|timeout)`)
	// Asking again would keep the account locked, whatever else the reply advises.
	lockedOut = regexp.MustCompile(`(?i)\b(?:locked|lock.?out)\b`)
)

func saysBusy(text string) bool {
	return busyWords.MatchString(notAboutIssuer.ReplaceAllString(text, "-")) && !lockedOut.MatchString(text)
}

// requestedPause reads Retry-After, the forms in milliseconds that Azure and AWS
// send, and GitHub's time of reset. asked is true even of a pause that is over.
func requestedPause(status int, header http.Header, now time.Time) (pause time.Duration, asked bool) {
	for _, field := range []struct {
		name string
		unit time.Duration
	}{
		{"Retry-After-Ms", time.Millisecond},
		{"X-Ms-Retry-After-Ms", time.Millisecond},
		{"X-Amz-Retry-After", time.Millisecond},
		{"Retry-After", time.Second},
	} {
		if n, err := strconv.ParseFloat(strings.TrimSpace(header.Get(field.name)), 64); err == nil && n >= 0 {
			if asked = true; n > 0 {
				return time.Duration(min(n*float64(field.unit), float64(longestPause))), true
			}
		}
	}

	until, err := http.ParseTime(strings.TrimSpace(header.Get("Retry-After")))
	if err != nil && header.Get("X-Ratelimit-Remaining") == "0" && (status == http.StatusForbidden || status == http.StatusTooManyRequests) {
		var reset int64
		reset, err = strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64)
		until = time.Unix(reset, 0)
	}
	if err != nil {
		return 0, asked
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent // on the same clock
	}
	return min(max(until.Sub(now), 0), longestPause), true
}
