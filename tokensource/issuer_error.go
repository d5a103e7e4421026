package tokensource

import (
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
)

// IssuerError is for a [Source] whose HTTP request brought no token. It returns
// cause, masked, and marked by the structure of the reply:
//
//   - A 4xx is the issuer saying no, and is [Permanent].
//   - 408, 425, 429 and 5xx are transient. So is no reply (a nil resp), and one
//     from something else in the issuer's place: a redirect, a proxy's 407 or
//     an HTML page.
//
// Any pause that the reply asks for is passed on as by [RetryAfter]. The body
// is not read. If cause is nil, the status stands in for it.
//
// Where the request spent a person's grant, such as a refresh token, a "no" means
// that the login has ended. So if [IsFatal] is true of the result, return an
// [*ExpiredTokenError] around cause instead.
func IssuerError(resp *http.Response, cause error) error {
	if resp == nil {
		return redact.Error(cause)
	}
	if cause == nil {
		cause = fmt.Errorf("the issuer answered %s", strings.TrimSpace(strconv.Itoa(resp.StatusCode)+" "+http.StatusText(resp.StatusCode)))
	}
	err := redact.Error(cause)
	if pause := requestedPause(resp.Header, time.Now()); pause > 0 {
		err = RetryAfter(err, pause)
	}
	if saidNo(resp) {
		err = Permanent(err)
	}
	return err
}

func saidNo(resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return resp.StatusCode/100 == 4 && mediaType != "text/html" && mediaType != "application/xhtml+xml"
}

// requestedPause reads Retry-After, or the forms in milliseconds that Azure
// and AWS send. It returns zero if there is none that makes sense.
func requestedPause(header http.Header, now time.Time) time.Duration {
	for _, field := range []struct {
		name string
		unit time.Duration
	}{
		{"Retry-After-Ms", time.Millisecond},
		{"X-Ms-Retry-After-Ms", time.Millisecond},
		{"X-Amz-Retry-After", time.Millisecond},
		{"Retry-After", time.Second},
	} {
		if n, err := strconv.ParseFloat(strings.TrimSpace(header.Get(field.name)), 64); err == nil && n > 0 {
			return time.Duration(min(n*float64(field.unit), float64(longestPause)))
		}
	}

	until, err := http.ParseTime(strings.TrimSpace(header.Get("Retry-After")))
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent // on the same clock
	}
	return min(max(until.Sub(now), 0), longestPause)
}
