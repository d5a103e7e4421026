package recipes

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

func followEvents(r *tokensource.Renewer[string], req *http.Request, read func(io.Reader) (lastID string)) error {
	client := &http.Client{Transport: &tokensource.Transport{Renewer: r}}
	for pause := time.Duration(0); ; pause = time.Second {
		select {
		case <-time.After(pause):
		case <-req.Context().Done():
			return req.Context().Err()
		}
		resp, err := client.Do(req)
		if tokensource.IsFatal(err) {
			return err
		} else if err != nil {
			continue
		}
		if resp.StatusCode != http.StatusOK {
			return errors.Join(errors.New(resp.Status), resp.Body.Close())
		}
		if id := read(resp.Body); id != "" {
			req.Header.Set("Last-Event-ID", id)
		}
		_ = resp.Body.Close()
	}
}
