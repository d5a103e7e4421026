package aws

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/credfresh/credfresh/internal/roundtrip"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	contentHashHeader = "X-Amz-Content-Sha256"
	unsignedPayload   = "UNSIGNED-PAYLOAD"
	emptyPayload      = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

	// bufferLimit is OpenSearch's largest request.
	bufferLimit = 100 << 20

	// A body that could stream is buffered up to this size all the same, which
	// costs less than waiting for the server's "100 Continue".
	smallBody = 1 << 20
)

var errTooLarge = errors.New("a body that cannot be read twice is limited to 100 MiB; set the request's GetBody or, for S3, its ContentLength")

// A payload is a request whose body is ready to be signed.
type payload struct {
	request   *http.Request
	hash      string
	stateHash bool    // the service wants the hash in a header
	stream    *stream // nil unless the body can be read only once
}

// readPayload closes req's body if it fails.
func readPayload(req *http.Request, service string) (payload, error) {
	p := payload{request: req, stateHash: isS3(service) || service == "vpc-lattice-svcs" || service == "aoss"}
	if stated := req.Header[contentHashHeader]; len(stated) > 0 {
		p.hash = stated[0]
	}
	hasBody := req.Body != nil && req.Body != http.NoBody
	if p.hash == "" && (service == "vpc-lattice-svcs" || isS3(service) && hasBody) {
		p.hash = unsignedPayload
	}

	switch {
	case !hasBody:
		p.hash = cmp.Or(p.hash, emptyPayload)
	case req.GetBody != nil && (req.ContentLength > 0 || !isS3(service)):
	case p.hash != "" && req.ContentLength > smallBody:
		p.request, p.stream = req.WithContext(req.Context()), &stream{source: req.Body}
		p.request.GetBody = p.stream.open
		p.request.Body, _ = p.stream.open() // the first cannot fail
	default:
		if err := p.buffer(); err != nil {
			return p, err
		}
	}
	if p.hash != "" {
		return p, nil
	}

	var err error
	if p.hash, err = hashBody(p.request); err != nil {
		roundtrip.Close(p.request.Body)
		return p, fmt.Errorf("reading the request's body: %w", err)
	}
	return p, nil
}

// hashBody leaves req.Body at its start. A GetBody may only rewind the reader
// behind it, as go-retryablehttp's does for a file, so it is called again at the end.
func hashBody(req *http.Request) (string, error) {
	body, err := req.GetBody()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, body)
	if roundtrip.Close(body); err != nil {
		return "", err
	}
	if body, err = req.GetBody(); err != nil {
		return "", err
	}
	roundtrip.Close(body)
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// buffer replaces the request with one whose body is in memory.
func (p *payload) buffer() error {
	req := p.request
	defer req.Body.Close()
	if req.ContentLength > bufferLimit {
		return tokensource.Permanent(errTooLarge)
	}
	data, err := io.ReadAll(io.LimitReader(req.Body, bufferLimit+1))
	switch length := int64(len(data)); {
	case err != nil:
		return fmt.Errorf("reading the request's body: %w", err)
	case length > bufferLimit:
		return tokensource.Permanent(errTooLarge)
	case req.ContentLength > 0 && length != req.ContentLength:
		return fmt.Errorf("the request's ContentLength is %d, and its body has %d bytes", req.ContentLength, length)
	}
	p.request = req.WithContext(req.Context())
	p.request.ContentLength, p.request.TransferEncoding = int64(len(data)), nil
	p.request.GetBody = func() (io.ReadCloser, error) {
		if len(data) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	p.request.Body, _ = p.request.GetBody() // which cannot fail
	return nil
}

// release says that there will be no more attempts.
func (p payload) release() {
	if p.stream != nil {
		p.stream.release()
	}
}
