package outlet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet/proxy"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
)

var (
	upstreamKey   = setting.New("upstream", "URL", "The API. Requests go only to this host, at or below this path.", parseBaseURL).Required()
	urlEnvKey     = setting.Variable("url_env", "The variable that gets the URL to use in place of `upstream`.")
	tokenEnvKey   = setting.Variable("token_env", "The variable that gets the secret, which the program sends as its bearer token or Basic password.")
	headerKey     = setting.New("header", "text", "Where the token goes, such as `X-Api-Key`. The default is `Authorization: Bearer`.", parseTokenHeader)
	serviceKey    = setting.Text("service", "For AWS keys, the service's signing name, such as `aps`, `es`, `execute-api` or `s3`.")
	signRegionKey = setting.Text("region", "For AWS keys, the service's region. The default is the credential's `region`.")
	listenKey     = setting.New("listen", "address", "A fixed address on loopback, such as `127.0.0.1:9201`. By default any free port is used.", parseListen)
	secretFileKey = setting.File("secret_file", "A file with a secret of your own, of 16 characters or more. It is read at the start.")

	proxyKey = setting.Group("proxy", "Put the credential on a program's HTTP requests.",
		upstreamKey, urlEnvKey, tokenEnvKey, headerKey, serviceKey, signRegionKey, listenKey, secretFileKey)
)

var proxyOutlet = Outlet{
	Name: "proxy",
	Help: "A program that reads its token once gets a URL on loopback and a secret. " +
		"The proxy swaps the secret for the live token, or signs the request with AWS keys. [proxy.md](proxy.md) has the details.",
	Keys:  []setting.Declared{proxyKey},
	Takes: func(spec *credential.Spec) bool { return proxyKey.In(spec.Settings) },
	Check: checkProxy,
	Start: startProxies,
}

// A tokenHeader is a header's name, and what comes before the token in its value.
type tokenHeader struct{ name, prefix string }

func parseTokenHeader(text string) (tokenHeader, error) {
	name, scheme, _ := strings.Cut(text, ":")
	name, scheme = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(scheme)
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	if name == "" || strings.Trim(strings.ToLower(name+scheme), letters) != "" {
		return tokenHeader{}, errors.New(`must be a header's name, and perhaps one word to go before the token, as in "X-Api-Key" or "Authorization: Token"`)
	}
	if slices.Contains([]string{"Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}, name) {
		return tokenHeader{}, errors.New("names a header that HTTP itself needs")
	}
	return tokenHeader{name, strings.TrimLeft(scheme+" ", " ")}, nil
}

func parseListen(text string) (string, error) {
	text = strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(text), "http://"), "/"), "localhost")
	if strings.LastIndex(text, ":") <= 0 {
		text = "127.0.0.1:" + strings.TrimPrefix(text, ":")
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil || !address.Addr().IsLoopback() || address.Port() == 0 {
		return "", errors.New("must be a port on loopback, such as 127.0.0.1:9201, since the secret travels in plain HTTP")
	}
	return address.String(), nil
}

func checkProxy(spec *credential.Spec) error {
	s := proxyKey.Get(spec.Settings)
	signs, forSigning := spec.Kind == credential.AWSKeys, setting.Given(s, serviceKey, signRegionKey)
	switch {
	case setting.Given(s, urlEnvKey, listenKey) == nil:
		return s.Errorf("add url_env or listen to proxy, so that the program can find it")
	case setting.Given(s, tokenEnvKey, secretFileKey) == nil:
		return s.Errorf("add token_env or secret_file to proxy, so that the program has its secret")
	case !signs && forSigning != nil:
		return s.Field(forSigning[0]).Errorf("%s is for signing with AWS keys, and this credential is %s", forSigning[0], spec.Kind)
	case signs && headerKey.In(s):
		return headerKey.Errorf(s, "header is for a token, and this credential is %s", spec.Kind)
	case signs && !serviceKey.In(s):
		return s.Errorf("add service to proxy, such as aps, es, execute-api or s3, since a signature names it")
	case signs && signingRegion(spec) == "":
		return s.Errorf("add region to proxy, since a signature names it")
	}
	return nil
}

func signingRegion(spec *credential.Spec) string {
	return cmp.Or(signRegionKey.Get(proxyKey.Get(spec.Settings)), signRegionKey.Get(spec.Settings))
}

func startProxies(ctx context.Context, host *Host, creds []*credential.Credential) error {
	var taken []string
	for _, cred := range creds {
		s := proxyKey.Get(cred.Settings)
		address, secret, err := startProxy(ctx, host, cred, s)
		if err != nil {
			return err
		}
		values := []string{address, string(secret)}
		for i, key := range []setting.Key[string]{urlEnvKey, tokenEnvKey} {
			if name := key.Get(s); slices.Contains(taken, name) {
				return key.Errorf(s, "choose another variable for %s, since another setting has this one", key.Name())
			} else if name != "" {
				taken = append(taken, name)
				host.Env.Set(name, values[i])
			}
		}
	}
	host.Env.BypassProxy()
	return nil
}

func startProxy(ctx context.Context, host *Host, cred *credential.Credential, s *setting.Value) (address string, secret endpoint.Secret, err error) {
	if secret, err = proxySecret(host, s); err != nil {
		return "", "", err
	}
	config := proxy.Config{Upstream: upstreamKey.Get(s), IsSecret: secret.Matches}
	if cred.Kind == credential.AWSKeys {
		spool, err := host.Files.Path("proxy/body")
		if err != nil {
			return "", "", err
		}
		service := strings.ToLower(serviceKey.Get(s))
		config.Spool, config.StreamsKnownLength = filepath.Dir(spool), service == "s3"
		config.Authorize = func(base http.RoundTripper) http.RoundTripper {
			return &aws.Transport{Renewer: cred.Keys, Service: service, Region: signingRegion(cred.Spec), Base: base}
		}
	} else {
		header := headerKey.Get(s)
		config.Header = header.name
		config.Authorize = func(base http.RoundTripper) http.RoundTripper {
			transport := &tokensource.Transport{Renewer: cred.Token, Base: base}
			if header.name != "" {
				transport.Authorize = func(req *http.Request, token string) { req.Header.Set(header.name, header.prefix+token) }
			}
			return transport
		}
	}

	subject := "proxy " + cred.Name
	config.Served = func() { host.Server.Record(subject, nil) }
	config.Refused = func(ctx context.Context, err error) (int, string) {
		if ctx.Err() != nil {
			err = cmp.Or(cred.Status().LastError, err) // the trouble that the client tired of waiting on
		}
		err = cred.Advise(err)
		host.Server.Record(subject, err)
		status := map[int]int{exit.Login: http.StatusUnauthorized, exit.Outage: http.StatusServiceUnavailable}[exit.Code(err)]
		return cmp.Or(status, http.StatusBadGateway), host.Server.Describe(err)
	}

	listener, err := net.Listen("tcp", cmp.Or(listenKey.Get(s), "127.0.0.1:0"))
	if err != nil {
		return "", "", listenKey.Errorf(s, "the proxy cannot start: %w", err)
	}
	host.AtEnd(proxy.Serve(ctx, listener, config))
	return fmt.Sprintf("http://%s%s", listener.Addr(), config.Upstream.EscapedPath()), secret, nil
}

func proxySecret(host *Host, s *setting.Value) (endpoint.Secret, error) {
	if !secretFileKey.In(s) {
		return host.Server.NewSecret(), nil
	}
	text, err := input.ReadValue(secretFileKey.Get(s))
	if err != nil {
		return "", secretFileKey.Errorf(s, "secret_file cannot be used: %w", err)
	}
	if len(text) < 16 || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", secretFileKey.Errorf(s, `secret_file must hold one word of 16 or more ASCII characters, such as "openssl rand -hex 16" prints`)
	}
	return host.Server.AddSecret(text), nil
}
