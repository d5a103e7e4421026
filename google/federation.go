package google

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"golang.org/x/oauth2/google/externalaccount"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource"
)

// federations holds what the fetches of a federation share.
type federations struct {
	exchanger workload.Exchanger[string]

	mu    sync.Mutex
	files map[assertionFile]workload.Assertion
}

type assertionFile struct {
	path   string
	format externalaccount.Format
}

// federate trades a workload's assertion for a token of its own.
func (f *fetch) federate(ctx context.Context, file *adc.File, want tokenKind) (tokensource.Token[string], error) {
	config := externalaccount.Config{
		Audience: file.Audience, SubjectTokenType: file.AssertionType, Scopes: want.scopes,
		TokenURL: file.TokenURL, UniverseDomain: f.universe,
		ClientID: file.ClientID, ClientSecret: file.ClientSecret, WorkforcePoolUserProject: file.UserProject,
	}
	var assertions workload.Assertion
	switch from := file.AssertionSource; {
	case strings.HasPrefix(from.EnvironmentID, "aws"):
		config.CredentialSource = &from.CredentialSource
		return f.exchange(ctx, file, config)
	case from.File != "":
		assertions = f.federations.fromFile(assertionFile{from.File, from.Format})
	case from.URL != "":
		assertions = func(ctx context.Context) (string, error) { return f.assertionAt(ctx, file) }
	case from.Executable != nil:
		assertions = executable{file}.assertion
	case from.Certificate != nil:
		return tokensource.Token[string]{}, tokensource.Permanent(fmt.Errorf("%s federates with an X.509 certificate, which credfresh cannot do", file.Name))
	default:
		return tokensource.Token[string]{}, tokensource.Permanent(fmt.Errorf(`%s has no "credential_source" with a file, a URL, an executable or AWS`, file.Name))
	}
	return f.federations.exchanger.Do(ctx, assertions, func(ctx context.Context, assertion string) (tokensource.Token[string], error) {
		config.SubjectTokenSupplier = fixedAssertion(assertion)
		return f.exchange(ctx, file, config)
	})
}

type fixedAssertion string

func (a fixedAssertion) SubjectToken(context.Context, externalaccount.SupplierOptions) (string, error) {
	return string(a), nil
}

func (f *fetch) exchange(ctx context.Context, file *adc.File, config externalaccount.Config) (tokensource.Token[string], error) {
	r := &recorder{ctx: ctx, fetch: f}
	src, err := externalaccount.NewTokenSource(r.context(), config)
	if err != nil {
		return tokensource.Token[string]{}, tokensource.Permanent(unusableFile(file, err))
	}
	token, err := r.token(src, file)
	askedInstance := config.CredentialSource != nil && r.request != nil && r.request.Method != http.MethodPost
	if err != nil && askedInstance && !f.worked && os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		err = tokensource.Permanent(fmt.Errorf("%s asks EC2's instance metadata for AWS keys, and cannot use a container's; "+
			"federate with an OIDC token, or set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION: %w", file.Name, err))
	}
	return token, err
}

// fromFile returns the same Assertion each time, since it remembers that its file has worked.
func (s *federations) fromFile(file assertionFile) workload.Assertion {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[file] == nil {
		s.files[file] = workload.File(file.path, func(path string) (string, error) {
			data, err := input.ReadFile(path)
			if err != nil {
				return "", err
			}
			return assertionIn(data, file.format, path)
		})
	}
	return s.files[file]
}

func (f *fetch) assertionAt(ctx context.Context, file *adc.File) (string, error) {
	from := file.AssertionSource
	u, err := issuer.ParseURL(from.URL)
	if err != nil {
		return "", tokensource.Permanent(fmt.Errorf(`the "url" in %s %w`, file.Name, err))
	}
	req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{}}
	for name, value := range from.Headers {
		req.Header.Add(name, value)
	}
	reply, err := f.send(req.WithContext(ctx))
	if err != nil {
		return "", err
	}
	if !reply.OK() || len(reply.Body) == 0 || strings.HasPrefix(http.DetectContentType(reply.Body), "text/html") {
		return "", reply.Unusable("no assertion")
	}
	assertion, err := assertionIn(reply.Body, from.Format, "the reply from "+u.Host)
	return assertion, tokensource.Permanent(err)
}

// assertionIn finds the assertion in data, which its errors call name.
func assertionIn(data []byte, format externalaccount.Format, name string) (string, error) {
	text := input.Trim(string(data))
	switch {
	case text == "":
		return "", fmt.Errorf("%s %w", name, input.ErrEmpty)
	case format.Type == "" || format.Type == "text":
		return text, nil
	case format.Type != "json":
		return "", errors.New(`the "format" of a "credential_source" must be text or json`)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil {
		return "", fmt.Errorf("%s is not a JSON object", name)
	}
	var assertion string
	if json.Unmarshal(fields[format.SubjectTokenFieldName], &assertion) != nil {
		return "", fmt.Errorf(`%s has no text in %q, which is the "subject_token_field_name"`, name, format.SubjectTokenFieldName)
	}
	return assertion, nil
}
