package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/internal/loopback"
)

// A NamedRequest asks a running credfresh for a credential.
type NamedRequest struct {
	Name    string
	File    string // if set, the credential must come from this configuration file
	Refresh bool   // a server has refused the present value, so replace it
}

// ErrNotServed says that the running credfresh has no such credential.
var ErrNotServed = errors.New("not served")

type namedReply struct {
	Kind                                                  credential.Kind
	Token                                                 string
	AccessKeyID, SecretAccessKey, SessionToken, AccountID string
	Expiry, IssuedAt                                      time.Time
	Propagation                                           time.Duration
	ExpiryAssumed                                         bool

	Failure *exit.Error
}

// ServeNamed serves credentials to [Named]. get returns [ErrNotServed] for a name that it does not know.
func (s *Server) ServeNamed(get func(context.Context, NamedRequest) (credential.Kind, credential.Value, error)) (url, authorization string) {
	secret := s.NewSecret()
	s.mux.HandleFunc("GET /credential", func(w http.ResponseWriter, req *http.Request) {
		if !secret.Matches(req.Header.Get("Authorization")) {
			reply(w, http.StatusUnauthorized, namedReply{Failure: &exit.Error{Code: exit.Config, Cause: "the request lacks the secret of the running credfresh"}})
			return
		}
		asked := NamedRequest{req.FormValue("name"), req.FormValue("file"), req.FormValue("refresh") == "true"}
		kind, v, err := get(req.Context(), asked)
		if errors.Is(err, ErrNotServed) {
			reply(w, http.StatusNotFound, namedReply{})
			return
		}
		if s.Record("named "+asked.Name, err); err != nil {
			reply(w, http.StatusForbidden, namedReply{Failure: s.Explain(err)})
			return
		}
		k := v.Value.Keys
		reply(w, http.StatusOK, namedReply{kind, v.Value.Token, k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.AccountID, v.Expiry, v.IssuedAt, v.Propagation, v.ExpiryAssumed, nil})
	})
	return s.url + "/credential", string(secret)
}

// Named asks the Server at address for a credential. An error is [ErrNotServed] or an [*exit.Error].
func Named(ctx context.Context, address, authorization string, asked NamedRequest) (credential.Kind, credential.Value, error) {
	query := url.Values{"name": {asked.Name}, "file": {asked.File}, "refresh": {fmt.Sprint(asked.Refresh)}}
	resp, err := ask(ctx, address+"?"+query.Encode(), authorization)
	if err != nil {
		return "", credential.Value{}, &exit.Error{Code: exit.Config, Advice: "start credfresh exec or serve again", Cause: err.Error()}
	}
	defer resp.Body.Close()
	var r namedReply
	switch err := json.NewDecoder(resp.Body).Decode(&r); {
	case resp.StatusCode == http.StatusNotFound:
		return "", credential.Value{}, ErrNotServed
	case r.Failure != nil:
		return "", credential.Value{}, r.Failure
	case err != nil || r.Kind == "":
		return "", credential.Value{}, &exit.Error{Code: exit.Config, Cause: "the endpoint answered " + resp.Status + ", with no credential"}
	}
	keys := aws.Keys{AccessKeyID: r.AccessKeyID, SecretAccessKey: r.SecretAccessKey, SessionToken: r.SessionToken, AccountID: r.AccountID}
	return r.Kind, credential.Value{
		Value: credential.Secret{Token: r.Token, Keys: keys}, Expiry: r.Expiry, IssuedAt: r.IssuedAt, Propagation: r.Propagation, ExpiryAssumed: r.ExpiryAssumed,
	}, nil
}

// ask sends a request to the credfresh that the environment names, with no proxy and no redirect.
func ask(ctx context.Context, address, authorization string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !loopback.Is(req.URL) {
		return nil, errors.New("the environment no longer names the endpoint of a running credfresh")
	}
	req.Header.Set("Authorization", authorization)
	resp, err := new(http.Transport).RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("the credfresh that the environment names does not answer: %w", err)
	}
	return resp, nil
}
