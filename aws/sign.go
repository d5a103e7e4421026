package aws

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// A requestSigner mends what the SDK's signer leaves to its own clients.
type requestSigner struct {
	keys            Keys
	service, region string
	sdk             *v4.Signer // whose cache knows keys only by their ID
}

func newRequestSigner(keys Keys, service, region string) *requestSigner {
	return &requestSigner{keys, service, region, v4.NewSigner(func(o *v4.SignerOptions) {
		o.DisableURIPathEscaping = isS3(service)
	})}
}

// isS3 includes its kin, such as s3-outposts and s3-object-lambda.
func isS3(service string) bool {
	return service == "s3" || service == "s3express" || strings.HasPrefix(service, "s3-")
}

// hopByHop reports whether a proxy on the way may change or drop a header.
func hopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Te", "Trailer", "Upgrade":
		return true
	}
	return strings.HasPrefix(name, "Proxy-")
}

// sign returns a signed copy of p's request, with the given body.
func (s *requestSigner) sign(p payload, body io.ReadCloser) (*http.Request, error) {
	req := p.request
	out := &struct { // one allocation for both
		http.Request
		url url.URL
	}{*req, *req.URL}
	out.URL, out.Body, out.Header = &out.url, body, make(http.Header, len(req.Header)+4)
	var unsigned []string
	for name, values := range req.Header {
		switch canonical := http.CanonicalHeaderKey(name); {
		case hopByHop(canonical):
			unsigned = append(unsigned, name)
		case canonical == "X-Amz-Security-Token", canonical == "Host", len(values) == 0:
		case out.Header[canonical] == nil:
			out.Header[canonical] = slices.Clip(values)
		default:
			out.Header[canonical] = append(out.Header[canonical], values...)
		}
	}
	if p.stateHash {
		out.Header[contentHashHeader] = []string{p.hash}
	}

	out.url.RawQuery = strictQuery(out.url.RawQuery)
	if isS3(s.service) {
		out.url.RawPath = httpbinding.EscapePath(out.url.Path, false)
	}
	sent := out.url // the signer sorts the query, which would reorder a repeated parameter
	if !isS3(s.service) {
		cleanPath(&out.url)
	}
	creds := awssdk.Credentials{AccessKeyID: s.keys.AccessKeyID, SecretAccessKey: s.keys.SecretAccessKey, SessionToken: s.keys.SessionToken}
	if err := s.sdk.SignHTTP(req.Context(), creds, &out.Request, p.hash, s.service, s.region, time.Now()); err != nil {
		return nil, fmt.Errorf("signing the request: %w", err)
	}
	out.url = sent

	for _, name := range unsigned {
		out.Header[name] = slices.Clip(req.Header[name])
	}
	if p.stream != nil {
		out.Header.Set("Expect", "100-continue") // so that a refusal comes before the stream is spent
	}
	return &out.Request, nil
}

// cleanPath removes the empty and dot segments that services other than S3 do not sign.
func cleanPath(u *url.URL) {
	if !strings.Contains(u.Path, "//") && !strings.Contains(u.Path, "/.") {
		return
	}
	escaped := u.EscapedPath()
	if u.RawPath = path.Clean(escaped); strings.HasSuffix(escaped, "/") && u.RawPath != "/" {
		u.RawPath += "/"
	}
	u.Path, _ = url.PathUnescape(u.RawPath) // it was well escaped before
}

// strictQuery escapes all that the signer would drop or spell otherwise, such as a
// semicolon, a plus or a stray percent sign.
func strictQuery(query string) string {
	plain := func(c rune) bool {
		return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '.' || c == '~' || c == '=' || c == '&' || c == '-'
	}
	if !strings.ContainsFunc(query, func(c rune) bool { return !plain(c) }) {
		return query
	}
	var out strings.Builder
	for i := 0; i < len(query); i++ {
		switch c := query[i]; {
		case plain(rune(c)), c == '%' && i+2 < len(query) && isHex(query[i+1]) && isHex(query[i+2]):
			out.WriteByte(c)
		case c == '+':
			out.WriteString("%20")
		default:
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}

func isHex(c byte) bool { return strings.IndexByte("0123456789abcdefABCDEF", c) >= 0 }
