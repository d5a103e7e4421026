package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
)

const (
	memoryLimit = 1 << 20
	spoolLimit  = 5 << 30 // the largest request that any AWS service takes
)

var errSpool = errors.New("it cannot be kept on disk for signing")

// prepareBody makes a body replayable, if it is small or must be signed, and lets any other stream.
func (h *handler) prepareBody(w http.ResponseWriter, req *http.Request) (release func(), err error) {
	switch length := req.ContentLength; {
	case length == 0:
	case length > 0 && length <= memoryLimit:
		content := make([]byte, length)
		_, err = io.ReadFull(req.Body, content)
		replaceBody(req, length, func() io.Reader { return bytes.NewReader(content) })
	case h.Spool == "" || h.StreamsKnownLength && length > 0:
		// Otherwise the server would discard the rest of the body once the response begins.
		err = http.NewResponseController(w).EnableFullDuplex()
	case length > spoolLimit:
		err = &http.MaxBytesError{Limit: spoolLimit}
	default:
		return h.spool(w, req)
	}
	return func() {}, err
}

func (h *handler) spool(w http.ResponseWriter, req *http.Request) (release func(), err error) {
	file, err := os.CreateTemp(h.Spool, "body-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSpool, err)
	}
	release = func() { _, _ = file.Close(), os.Remove(file.Name()) } // the folder goes at the end in any case
	length, err := io.Copy(file, http.MaxBytesReader(w, req.Body, spoolLimit))
	if err != nil {
		release()
		if failed := new(fs.PathError); errors.As(err, &failed) {
			err = fmt.Errorf("%w: %w", errSpool, err)
		}
		return nil, err
	}
	replaceBody(req, length, func() io.Reader { return io.NewSectionReader(file, 0, length) })
	return release, nil
}

func replaceBody(req *http.Request, length int64, open func() io.Reader) {
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(open()), nil }
	req.Body, _ = req.GetBody() // which cannot fail
	req.ContentLength, req.TransferEncoding = length, nil
	req.Header.Del("Expect") // it has been met
}
