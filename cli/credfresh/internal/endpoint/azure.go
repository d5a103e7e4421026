package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/tokensource"
)

type azureToken struct {
	AccessToken string `json:"access_token"`
	ExpiresOn   int64  `json:"expires_on,string"` // the Azure SDKs read this
	ExpiresIn   int64  `json:"expires_in,string"` // and the azurerm provider this
	Resource    string `json:"resource"`
	TokenType   string `json:"token_type"`
}

// An azureError has OAuth's fields and App Service's: MSAL reads only the second.
type azureError struct {
	Error       string `json:"error"`
	Description string `json:"error_description"`
	StatusCode  int    `json:"statusCode"`
	Message     string `json:"message"`
}

func refuseAzure(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, azureError{code, message, status, message})
}

// resourceForm admits URLs and GUIDs. The resource may become an argument of
// az, so it must not pass for a flag or, with an @, for the name of a file.
var resourceForm = pattern.Lazy(`^[A-Za-z0-9][\w.:/~-]{0,511}$`)

// maxForm is the size limit of a request's body.
const maxForm = 16 << 10

// maxScopes bounds the work of a run, since each scope is renewed until its end.
const maxScopes = 256

// A scopeSet holds the scopes that have been asked for.
type scopeSet struct {
	mu    sync.Mutex
	known map[string]bool
}

// admit reports whether scope is in the set, after adding it if there is room.
func (s *scopeSet) admit(scope string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.known) < maxScopes {
		s.known[scope] = true
	}
	return s.known[scope]
}

// An AzureRequest is what a program asks of a managed identity.
type AzureRequest struct {
	Scope string

	// At most one of these says which identity, if the program named one.
	ClientID, ResourceID, ObjectID string
}

// ServeAzure serves a token for any scope as a managed identity does. The Azure
// SDKs call url, with header as X-IDENTITY-HEADER. The azurerm provider and az cannot
// be relied on to send a header, so they call secretURL, which has a secret of
// its own in its path.
func (s *Server) ServeAzure(token func(context.Context, AzureRequest) (tokensource.Token[string], error)) (url, header, secretURL string) {
	headerSecret, pathSecret := s.NewSecret(), s.NewSecret()
	scopes := &scopeSet{known: map[string]bool{}}
	serve := func(w http.ResponseWriter, req *http.Request) {
		if !headerSecret.Matches(req.Header.Get("X-Identity-Header")) && !pathSecret.Matches(req.PathValue("secret")) {
			refuseAzure(w, http.StatusUnauthorized, "WrongSecret", wrongSecret)
			return
		}
		req.Body = http.MaxBytesReader(w, req.Body, maxForm)
		resource := req.FormValue("resource")
		if !resourceForm().MatchString(resource) {
			refuseAzure(w, http.StatusBadRequest, "InvalidResource", "credfresh: the resource must be a URL or an application ID")
			return
		}
		asked := AzureRequest{
			Scope:      strings.TrimSuffix(resource, "/.default") + "/.default",
			ClientID:   cmp.Or(req.FormValue("client_id"), req.FormValue("clientid")),
			ResourceID: cmp.Or(req.FormValue("mi_res_id"), req.FormValue("msi_res_id")),
			ObjectID:   cmp.Or(req.FormValue("object_id"), req.FormValue("principal_id")),
		}
		if !scopes.admit(fmt.Sprint(asked)) {
			refuseAzure(w, http.StatusBadRequest, "InvalidResource", fmt.Sprintf("credfresh: one run serves at most %d resources", maxScopes))
			return
		}
		got, err := token(req.Context(), asked)
		s.Record(fmt.Sprint("azure ", asked), err)
		if err != nil {
			refuseAzure(w, http.StatusForbidden, refusalCode(err), s.Describe(err))
			return
		}
		expiry := output.Expiry(got)
		left := max(time.Until(expiry), time.Second) // azurerm takes zero for "never"
		reply(w, http.StatusOK, azureToken{got.Value, expiry.Unix(), int64(left.Seconds()), resource, "Bearer"})
	}
	s.mux.HandleFunc("GET /azure", serve)
	s.mux.HandleFunc("GET /azure/{secret}", serve)
	s.mux.HandleFunc("POST /azure/{secret}", serve)    // az
	s.mux.HandleFunc("GET /azure/{secret}/{$}", serve) // az in App Service
	return s.url + "/azure", string(headerSecret), s.url + "/azure/" + string(pathSecret)
}
