package source

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/login"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

// The grants.
const (
	clientCredentials = "client_credentials"
	personalLogin     = "login"
	jwtBearer         = "jwt_bearer"
	tokenExchange     = "token_exchange"
)

var (
	issuerKey   = issuerURL("issuer", "The issuer, exactly as it calls itself. Its endpoints are found by discovery.")
	tokenURLKey = issuerURL("token_url", "The token endpoint, for an issuer that has no discovery.")
	grantKey    = setting.Choice("grant", "How the token is obtained. The default is `client_credentials`. Under `login` a person logs in, as [login.md](login.md) describes.",
		clientCredentials, personalLogin, jwtBearer, tokenExchange)

	keyIDKey       = setting.Text("key_id", "The private key's name at the issuer.")
	certificateKey = setting.File("certificate_file", "The private key's certificate in PEM, for an issuer that knows a key by its thumbprint, as Entra does. It may be the key's own file.")
	keyAudienceKey = setting.Text("key_audience", "The audience of what the private key signs. The default is the endpoint's URL, and Auth0 wants its issuer's.")

	oauthScopesKey = setting.List("scopes", "The scopes to ask for. With none, the issuer chooses.")
	paramsKey      = setting.Map("params", "More fields for each request, such as `audience` or `resource`.").Where(checkParams)
	idTokenKey     = setting.Bool("id_token", "Hand out the ID token in place of the access token, as Kubernetes wants.")

	oauthSecrets = slices.Concat(clientSecretKey.Keys(), privateKeyKey.Keys())
)

var oauthType = Type{
	Name: "oauth",
	Help: "A token from any OAuth 2 issuer. The client proves itself with a secret, a private key or an OIDC token. " +
		"Under `jwt_bearer` and `token_exchange`, the OIDC token is what is traded.",
	Kind: credential.Token,
	Keys: slices.Concat([]setting.Declared{issuerKey, tokenURLKey, clientIDKey, grantKey}, oauthSecrets, []setting.Declared{keyIDKey, certificateKey, keyAudienceKey},
		assertionKeys, []setting.Declared{oauthScopesKey, paramsKey, idTokenKey}, oauthLoginKeys),
	Check:       checkOAuth,
	Open:        openOAuth,
	Login:       oauthLogin,
	StoresLogin: isOAuthLogin,
}

// ownParams are the fields that hold a secret, that another key sets, or on which a login's safety rests.
var ownParams = []string{
	"assertion", "client_assertion", "client_assertion_type", "client_id", "client_secret", "code", "code_challenge", "code_challenge_method",
	"code_verifier", "device_code", "password", "redirect_uri", "refresh_token", "response_mode", "response_type", "scope", "state", "subject_token",
}

func checkParams(params map[string]string) error {
	for _, name := range ownParams {
		if _, ok := params[name]; ok {
			return fmt.Errorf("cannot set %s, which is a secret or is set by credfresh", name)
		}
	}
	return nil
}

func grantOf(s *setting.Value) string { return cmp.Or(grantKey.Get(s), clientCredentials) }

// tradesAssertion reports whether an OIDC token is the grant, and not the client's proof.
func tradesAssertion(s *setting.Value) bool {
	return grantOf(s) == jwtBearer || grantOf(s) == tokenExchange
}

func checkOAuth(s *setting.Value) error {
	proofs := oauthSecrets
	if !tradesAssertion(s) {
		proofs = slices.Concat(proofs, assertionOrigins)
	}
	switch forKey := setting.Given(s, keyIDKey, certificateKey, keyAudienceKey); {
	case !issuerKey.In(s) && !tokenURLKey.In(s):
		return s.Errorf("add the key issuer, or else token_url")
	case tradesAssertion(s) && setting.Given(s, assertionOrigins...) == nil:
		return grantKey.Errorf(s, "add oidc, oidc_file or oidc_command, for the token that %s trades", grantOf(s))
	case !tradesAssertion(s) && !clientIDKey.In(s):
		return s.Errorf("add the key client_id")
	case grantOf(s) == clientCredentials && setting.Given(s, proofs...) == nil:
		return s.Errorf(`add client_secret_file, client_secret_env, a private key or an oidc key; for a person, set grant = "login"`)
	case grantOf(s) != clientCredentials && paramsKey.Get(s)["grant_type"] != "":
		return paramsKey.Errorf(s, "params cannot set grant_type under the grant %s", grantOf(s))
	case forKey != nil && setting.Given(s, privateKeyKey.Keys()...) == nil:
		return s.Field(forKey[0]).Errorf("add private_key_file or private_key_env, one of which %s needs", forKey[0])
	}
	return cmp.Or(setting.AtMostOne(s, issuerKey, tokenURLKey), checkAssertion(s), setting.AtMostOne(s, proofs...),
		setting.Needs(s, clientIDKey, oauthSecrets...), checkOAuthLogin(s))
}

// An oauthClient is the settings of an oauth credential.
type oauthClient struct {
	settings  *setting.Value
	secret    setting.Secret // which the settings may lack
	assertion oidc.Assertion // or nil
	options   []tokensource.Option
}

func newOAuthClient(s *setting.Value) *oauthClient {
	c := &oauthClient{settings: s, secret: clientSecretKey}
	if setting.Given(s, privateKeyKey.Keys()...) != nil {
		c.secret = privateKeyKey
	}
	c.assertion, c.options = assertionOf(s, cmp.Or(issuerKey.Get(s), tokenURLKey.Get(s)))
	return c
}

// A clientProof is what a client's files or variables hold at one moment.
type clientProof struct{ secret, certificate string }

func (c *oauthClient) readProof() (proof clientProof, err error) {
	if proof.secret, err = readSecret(c.settings, c.secret); err != nil || !certificateKey.In(c.settings) {
		return proof, err
	}
	content, err := input.ReadFile(certificateKey.Get(c.settings))
	if err != nil {
		return proof, certificateKey.Errorf(c.settings, "certificate_file cannot be used: %w", err)
	}
	proof.certificate = input.Text(content)
	return proof, nil
}

// certificateOf returns the certificate of key, among those of a chain in PEM, or nil.
func certificateOf(key crypto.Signer, chain string) *x509.Certificate {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	for block, rest := pem.Decode([]byte(chain)); ok && block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && public.Equal(certificate.PublicKey) {
			return certificate
		}
	}
	return nil
}

// config returns the library's form of c.
func (c *oauthClient) config(proof clientProof) (config oauth.Config, err error) {
	s := c.settings
	config = oauth.Config{
		Issuer: issuerKey.Get(s), TokenURL: tokenURLKey.Get(s), ClientID: clientIDKey.Get(s), KeyID: keyIDKey.Get(s), AssertionAudience: keyAudienceKey.Get(s),
		Scopes: strings.Fields(strings.Join(oauthScopesKey.Get(s), " ")), Params: url.Values{}, IDToken: idTokenKey.Get(s),
	}
	for name, value := range paramsKey.Get(s) {
		config.Params.Set(name, value)
	}
	if config.IDToken && !slices.Contains(config.Scopes, "openid") {
		config.Scopes = append(config.Scopes, "openid")
	}
	if !tradesAssertion(s) {
		config.ClientAssertion = c.assertion
	}
	if c.secret.File.Name() != privateKeyKey.File.Name() {
		config.ClientSecret = proof.secret
		return config, nil
	}
	if config.PrivateKey, err = parsePrivateKey(s, proof.secret); err != nil || !certificateKey.In(s) {
		return config, err
	}
	if config.Certificate = certificateOf(config.PrivateKey, proof.certificate); config.Certificate == nil {
		return config, certificateKey.Errorf(s, "certificate_file holds no certificate in PEM for the private key")
	}
	return config, nil
}

func openOAuth(_ context.Context, r *Request) (*credential.Credential, error) {
	client := newOAuthClient(r.Settings)
	src, err := following(client.readProof, func(proof clientProof) (tokensource.Source[string], error) {
		config, err := client.config(proof)
		if err != nil {
			return nil, err
		}
		switch grantOf(r.Settings) {
		case personalLogin:
			return login.Source(r.Name, config)
		case jwtBearer:
			return oauth.JWTBearer(config, client.assertion), nil
		case tokenExchange:
			subjectType := cmp.Or(config.Params.Get("subject_token_type"), "urn:ietf:params:oauth:token-type:jwt")
			config.Params.Del("subject_token_type")
			return oauth.TokenExchange(config, subjectType, client.assertion), nil
		default:
			return oauth.ClientCredentials(config), nil
		}
	})
	if err != nil {
		return nil, err
	}
	return r.Token(src, client.options...), nil
}
