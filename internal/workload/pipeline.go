package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/tokensource"
)

// A Pipeline is the endpoint at which a CI job asks for OIDC tokens.
type Pipeline struct {
	URL, Token         string
	URLName, TokenName string       // what errors call those two
	HTTP               *http.Client // optional
}

// GitHubActions returns the assertions of a job in GitHub Actions. An audience
// that the URL already has stays.
func (p Pipeline) GitHubActions(audience string) (Assertion, error) {
	return p.assertions("GitHub Actions", http.MethodGet, func(query url.Values) {
		if audience != "" && !query.Has("audience") {
			query.Set("audience", audience)
		}
	})
}

// AzurePipelines returns the assertions of a job in Azure Pipelines.
func (p Pipeline) AzurePipelines(serviceConnection string) (Assertion, error) {
	return p.assertions("Azure Pipelines", http.MethodPost, func(query url.Values) {
		query.Set("api-version", "7.1")
		query.Set("serviceConnectionId", serviceConnection)
	})
}

func (p Pipeline) assertions(name, method string, complete func(url.Values)) (Assertion, error) {
	u, err := issuer.ParseURL(p.URL)
	switch {
	case p.URL == "":
		return nil, fmt.Errorf("a login from %s also needs %s", name, p.URLName)
	case p.Token == "":
		return nil, fmt.Errorf("a login from %s also needs %s", name, p.TokenName)
	case strings.ContainsFunc(p.Token, unicode.IsControl):
		return nil, fmt.Errorf("%s must be one line of text", p.TokenName)
	case err != nil:
		return nil, fmt.Errorf("%s %w", p.URLName, err)
	case issuer.CheckPrivate(u) != nil:
		return nil, fmt.Errorf("%s must use https, since a token is sent to it", p.URLName)
	}
	query := u.Query()
	complete(query)
	u.RawQuery = query.Encode()

	return func(ctx context.Context) (string, error) {
		req := &http.Request{Method: method, URL: u, Header: http.Header{
			"Accept":                {"application/json"},
			"Authorization":         {"Bearer " + p.Token},
			"X-Tfs-Fedauthredirect": {"Suppress"}, // a 401, rather than a sign-in page
		}}
		reply, err := issuer.Client{HTTP: p.HTTP, Name: name}.Do(req.WithContext(ctx))
		if err != nil {
			return "", fmt.Errorf("requesting an OIDC token: %w", err)
		}
		if assertion := cmp.Or(reply.Field("value"), reply.Field("oidcToken")); reply.OK() && assertion != "" {
			return assertion, nil
		}
		return "", pipelineError(reply)
	}, nil
}

func pipelineError(reply *issuer.Reply) error {
	err := reply.Unusable("no OIDC token")
	switch failure := new(issuer.Error); {
	case !tokensource.IsFatal(err):
		return err
	case reply.Status == http.StatusUnauthorized && errors.As(err, &failure):
		return &tokensource.ExpiredTokenError{Err: failure, Hint: "run the job again, since its request token has ended or is wrong"}
	default:
		return fmt.Errorf("%w; check the job's permissions and any service connection ID", err)
	}
}
