package endpoint

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/tokensource"
)

// A GoogleAccount is a credentials file of the type external_account. Its
// client gets an assertion from one URL and trades it for a token at another.
type GoogleAccount struct {
	Type             string `json:"type"`
	Audience         string `json:"audience"`
	SubjectTokenType string `json:"subject_token_type"`
	TokenURL         string `json:"token_url"`
	TokenInfoURL     string `json:"token_info_url"`
	Source           struct {
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	} `json:"credential_source"`

	Project      string `json:"project_id,omitempty"`
	QuotaProject string `json:"quota_project_id,omitempty"`
	Universe     string `json:"universe_domain,omitempty"`
}

// A googleReply is a token, an error or what is known of a token.
type googleReply struct {
	AccessToken     string `json:"access_token,omitempty"`
	ExpiresIn       int64  `json:"expires_in,omitempty"`
	TokenType       string `json:"token_type,omitempty"`
	IssuedTokenType string `json:"issued_token_type,omitempty"`

	Error       string `json:"error,omitempty"`
	Description string `json:"error_description,omitempty"`

	Active   bool   `json:"active,omitempty"`
	Username string `json:"username,omitempty"`
}

// endedAssertion begins a JWT that expired in 2020. A client that is refused for
// such an assertion knows that the login has ended, and that no setting is wrong.
const endedAssertion = "eyJhbGciOiJub25lIn0.eyJleHAiOjE2MDAwMDAwMDB9."

// ServeGoogle serves a token as Google's Security Token Service does, and
// returns the file that leads Google's libraries to it. The file holds the secret.
func (s *Server) ServeGoogle(token func(ctx context.Context, scopes []string) (tokensource.Token[string], error)) GoogleAccount {
	const secretHeader = "X-Credfresh-Secret"
	known := &scopeSet{known: map[string]bool{}}
	secret, denied := s.NewSecret(), googleReply{Error: "invalid_request", Description: wrongSecret}

	// A file cannot state its assertion, so this gives the secret back as one.
	s.mux.HandleFunc("GET /google/assertion", func(w http.ResponseWriter, req *http.Request) {
		if !secret.Matches(req.Header.Get(secretHeader)) {
			reply(w, http.StatusUnauthorized, denied)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		atHand, cancel := context.WithCancel(req.Context())
		cancel()
		prefix := ""
		if _, err := token(atHand, nil); err != nil && exit.Code(err) == exit.Login {
			prefix = endedAssertion
		}
		_, _ = io.WriteString(w, prefix+string(secret)) // the client may have gone
	})

	s.mux.HandleFunc("POST /google/token", func(w http.ResponseWriter, req *http.Request) {
		req.Body = http.MaxBytesReader(w, req.Body, maxForm)
		if !secret.Matches(strings.TrimPrefix(req.PostFormValue("subject_token"), endedAssertion)) {
			reply(w, http.StatusUnauthorized, denied)
			return
		}
		scopes := slices.Compact(slices.Sorted(strings.FieldsSeq(req.PostFormValue("scope"))))
		if !known.admit(strings.Join(scopes, " ")) {
			reply(w, http.StatusBadRequest, googleReply{Error: "invalid_scope", Description: fmt.Sprintf("credfresh: one run serves at most %d sets of scopes", maxScopes)})
			return
		}
		got, err := token(req.Context(), scopes)
		s.Record(fmt.Sprint("google ", scopes), err)
		if err != nil {
			status, code := googleRefusal(err)
			reply(w, status, googleReply{Error: code, Description: s.Describe(err)})
			return
		}
		left := max(time.Until(output.Expiry(got)), time.Second) // Go's libraries refuse zero
		reply(w, http.StatusOK, googleReply{
			AccessToken: got.Value, ExpiresIn: int64(left.Seconds()),
			TokenType: "Bearer", IssuedTokenType: "urn:ietf:params:oauth:token-type:access_token",
		})
	})

	// gcloud asks whose token it has, and by default asks Google. It caches tokens
	// on disk under the answer, so each run has a name of its own. That is no secret.
	name := "credfresh-" + rand.Text()[:12]
	s.mux.HandleFunc("POST /google/introspect", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, googleReply{Active: true, Username: name})
	})

	account := GoogleAccount{
		Type:             "external_account",
		Audience:         "credfresh", // one that names a project would send Python to Resource Manager
		SubjectTokenType: "urn:ietf:params:oauth:token-type:jwt",
		TokenURL:         s.url + "/google/token",
		TokenInfoURL:     s.url + "/google/introspect",
	}
	account.Source.URL, account.Source.Headers = s.url+"/google/assertion", map[string]string{secretHeader: string(secret)}
	return account
}

// googleRefusal puts the kind of a failure in OAuth's terms.
func googleRefusal(err error) (status int, code string) {
	switch exit.Code(err) {
	case exit.Login:
		return http.StatusBadRequest, "invalid_grant"
	case exit.Config:
		return http.StatusBadRequest, "unauthorized_client"
	default:
		return http.StatusServiceUnavailable, "temporarily_unavailable"
	}
}
