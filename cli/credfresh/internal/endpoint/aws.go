package endpoint

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/tokensource"
)

type awsKeys struct {
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	Token           string // botocore needs it even if it is empty
	Expiration      time.Time
	AccountID       string `json:"AccountId,omitempty"`
}

type awsError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// ServeAWS serves keys as container credentials. A client sends the secret as
// its Authorization header.
//
// A failure is a 403, which the SDKs report, and not a 5xx, which they retry
// for minutes.
func (s *Server) ServeAWS(keys tokensource.Func[aws.Keys]) (url, authorization string) {
	secret := newSecret()
	s.mux.HandleFunc("GET /aws", func(w http.ResponseWriter, req *http.Request) {
		if !secret.matches(req.Header.Get("Authorization")) {
			reply(w, http.StatusUnauthorized, awsError{"WrongSecret", wrongSecret})
			return
		}
		stop := keepWaiting(w, req)
		token, err := keys(req.Context())
		stop()
		s.record("aws", err)
		if err != nil {
			reply(w, http.StatusForbidden, awsError{refusalCode(err), "credfresh: " + err.Error()})
			return
		}
		k := token.Value
		reply(w, http.StatusOK, awsKeys{k.AccessKeyID, k.SecretAccessKey, k.SessionToken, output.Expiry(token), k.AccountID})
	})
	return s.url + "/aws", string(secret)
}

// keepWaiting holds botocore on the line until stop is called. It gives up
// after 2 seconds of silence, which would defeat a grace, but starts counting
// again at each "100 Continue". Other clients wait anyway, and some allow only
// a few such replies.
func keepWaiting(w http.ResponseWriter, req *http.Request) (stop func()) {
	if !strings.HasPrefix(req.UserAgent(), "python-urllib3") {
		return func() {}
	}
	ctx, cancel := context.WithCancel(req.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(500 * time.Millisecond):
				w.WriteHeader(http.StatusContinue)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
