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
	Token           *string `json:",omitempty"`
	Expiration      time.Time
	AccountID       string `json:"AccountId,omitempty"`
}

// An awsError has both spellings: the SDK for JavaScript reads only the second.
type awsError struct {
	Code         string `json:"code"`
	Message      string `json:"message"`
	UpperCode    string `json:"Code"`
	UpperMessage string `json:"Message"`
}

func newAWSError(code, message string) awsError { return awsError{code, message, code, message} }

// ServeAWS serves keys as container credentials, and each of profiles to
// [AWSKeys]. A client sends the secret as its Authorization header.
//
// A failure is a 403, which the SDKs report, and not a 5xx, which they retry
// for minutes.
func (s *Server) ServeAWS(keys tokensource.Func[aws.Keys], profiles map[string]tokensource.Func[aws.Keys]) (url, authorization string) {
	secret := s.NewSecret()
	s.mux.HandleFunc("GET /aws", func(w http.ResponseWriter, req *http.Request) {
		if !secret.Matches(req.Header.Get("Authorization")) {
			reply(w, http.StatusUnauthorized, newAWSError("WrongSecret", wrongSecret))
			return
		}
		get, profile := keys, req.URL.Query().Get("profile")
		if profile != "" {
			if get = profiles[profile]; get == nil {
				reply(w, http.StatusNotFound, newAWSError("Misconfigured", "credfresh: this run does not serve that profile"))
				return
			}
		}
		stop := keepWaiting(w, req)
		token, err := get(req.Context())
		stop()
		s.Record("aws "+profile, err)
		if err != nil {
			reply(w, http.StatusForbidden, newAWSError(refusalCode(err), s.Describe(err)))
			return
		}
		k := token.Value
		body := awsKeys{k.AccessKeyID, k.SecretAccessKey, &k.SessionToken, output.Expiry(token), k.AccountID}
		if k.SessionToken == "" && strings.Contains(req.UserAgent(), "aws-sdk-java") {
			body.Token = nil // it would sign with an empty one, and botocore and JavaScript need the field
		}
		reply(w, http.StatusOK, body)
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
