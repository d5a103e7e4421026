package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/credfresh/credfresh/internal/loopback"
	"github.com/credfresh/credfresh/tokensource"
)

// requestedOIDC returns the login of a job in GitHub Actions or Azure Pipelines.
func (c Config) requestedOIDC() (login, error) {
	e := oidcEndpoint{name: "GitHub Actions", method: http.MethodGet, bearer: c.OIDCRequestToken}
	urlFrom, tokenFrom := "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
	if c.ServiceConnectionID != "" {
		e.name, e.method = "Azure Pipelines", http.MethodPost
		urlFrom, tokenFrom = "SYSTEM_OIDCREQUESTURI", "SYSTEM_ACCESSTOKEN"
	}
	urlVar := named(varRequestURL.field, varRequestURL.names[0], urlFrom)
	tokenVar := named(varRequestToken.field, varRequestToken.names[0], tokenFrom)

	u, err := parseURL(c.OIDCRequestURL, urlVar)
	switch {
	case c.OIDCRequestURL == "":
		return login{}, fmt.Errorf("a login from %s also needs %v", e.name, urlVar)
	case e.bearer == "":
		return login{}, fmt.Errorf("a login from %s also needs %v", e.name, tokenVar)
	case strings.ContainsFunc(e.bearer, unicode.IsControl):
		return login{}, fmt.Errorf("%v must be one line of text", tokenVar)
	case err != nil:
		return login{}, err
	case u.Scheme != "https" && !loopback.Is(u):
		return login{}, fmt.Errorf("%v must use https, since a token is sent to it", urlVar)
	}

	query := u.Query()
	if c.ServiceConnectionID != "" {
		query.Set("api-version", "7.1")
		query.Set("serviceConnectionId", c.ServiceConnectionID)
	} else if !query.Has("audience") {
		query.Set("audience", exchangeAudience(c.ClientOptions.Cloud))
	}
	u.RawQuery = query.Encode()
	e.url = u.String()
	e.pipeline = runtime.NewPipeline("credfresh", "", runtime.PipelineOptions{}, &c.ClientOptions)
	return c.federated(e.name+" OIDC", e.assertion)
}

// An oidcEndpoint issues OIDC tokens to a running job.
type oidcEndpoint struct {
	name, method, url, bearer string
	pipeline                  runtime.Pipeline
}

// assertion requests one token. Its errors never quote the reply.
func (e oidcEndpoint) assertion(ctx context.Context) (string, error) {
	req, err := runtime.NewRequest(withoutRetries(ctx), e.method, e.url)
	if err != nil {
		return "", tokensource.Permanent(err)
	}
	req.Raw().Header.Set("Authorization", "Bearer "+e.bearer)
	req.Raw().Header.Set("X-TFS-FedAuthRedirect", "Suppress") // a 401, rather than a sign-in page
	runtime.SkipBodyDownload(req)
	resp, err := e.pipeline.Do(req)
	if err != nil {
		return "", fmt.Errorf("requesting an OIDC token: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", e.refusal(resp)
	}

	var body struct {
		GitHub    string `json:"value"`
		Pipelines string `json:"oidcToken"`
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, longestReply)).Decode(&body)
	if assertion := cmp.Or(body.GitHub, body.Pipelines); err == nil && assertion != "" {
		return assertion, nil
	}
	return "", errors.New(e.name + " sent no OIDC token: expected at most 1 MiB of JSON that holds one")
}

func (e oidcEndpoint) refusal(resp *http.Response) error {
	status := resp.StatusCode
	err := fmt.Errorf("%s answered the request for an OIDC token with %d %s", e.name, status, http.StatusText(status))
	switch marked := tokensource.IssuerError(resp, err); {
	case !tokensource.IsFatal(marked):
		return marked
	case status == http.StatusUnauthorized:
		return &tokensource.ExpiredTokenError{Err: err, Hint: "run the job again, since its request token has ended or is wrong"}
	default:
		return fmt.Errorf("%w; check the job's permissions and any service connection ID", marked)
	}
}
