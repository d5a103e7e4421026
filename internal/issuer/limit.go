package issuer

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// DefaultLimit is the size limit of a reply, as in x/oauth2.
const DefaultLimit = 1 << 20

// Limit is for a reply that an SDK will read. Its body fails past [DefaultLimit].
func Limit(resp *http.Response) { resp.Body = limitBody(resp.Body, DefaultLimit) }

func limitBody(body io.ReadCloser, limit int) io.ReadCloser {
	return limitedBody{http.MaxBytesReader(nil, body, int64(limit))}
}

// A limitedBody replaces the error of [http.MaxBytesReader], which blames a request.
type limitedBody struct{ io.ReadCloser }

func (b limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		err = oversizedError{tooLarge.Limit}
	}
	return n, err
}

type oversizedError struct{ limit int64 }

func (e oversizedError) Error() string {
	size, unit := e.limit>>10, "KiB"
	if size%1024 == 0 {
		size, unit = size>>10, "MiB"
	}
	return fmt.Sprintf("a reply above the limit of %d %s", size, unit)
}
