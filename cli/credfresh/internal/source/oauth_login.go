package source

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/login"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/issuer"
)

var (
	authorizationURLKey = issuerURL("authorization_url", "With `token_url`, where a person logs in with a browser.")
	deviceURLKey        = issuerURL("device_url", "With `token_url`, where a device code is asked for.")
	revocationURLKey    = issuerURL("revocation_url", "With `token_url`, where `logout` revokes the login.")
	redirectPortKey     = setting.New("redirect_port", "number", "The loopback port that the browser comes back to. The default is any free one.", parsePort)

	oauthLoginKeys = []setting.Declared{authorizationURLKey, deviceURLKey, revocationURLKey, redirectPortKey}
)

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("must be a number from 1 to 65535")
	}
	return int(port), nil
}

func isOAuthLogin(s *setting.Value) bool { return grantOf(s) == personalLogin }

func checkOAuthLogin(s *setting.Value) error {
	switch given := setting.Given(s, oauthLoginKeys...); {
	case !isOAuthLogin(s) && given != nil:
		return s.Field(given[0]).Errorf(`set grant = "login", which %s needs`, given[0])
	case !isOAuthLogin(s):
		return nil
	case credential.LoginKey.In(s):
		return credential.LoginKey.Errorf(s, `leave out the key login, since under grant = "login" credfresh logs you in itself`)
	case tokenURLKey.In(s) && !authorizationURLKey.In(s) && !deviceURLKey.In(s):
		return tokenURLKey.Errorf(s, "add authorization_url or device_url, at which a person logs in")
	}
	return cmp.Or(setting.AtMostOne(s, issuerKey, authorizationURLKey), setting.AtMostOne(s, issuerKey, deviceURLKey), setting.AtMostOne(s, issuerKey, revocationURLKey))
}

func oauthLogin(spec *credential.Spec) (login.Method, error) {
	s := spec.Settings
	if !isOAuthLogin(s) {
		return nil, nil
	}
	if err := s.Ready(slices.Concat(oauthSecrets, assertionKeys)); err != nil {
		return nil, err
	}
	client := newOAuthClient(s)
	proof, err := client.readProof()
	if err != nil {
		return nil, err
	}
	config, err := client.config(proof)
	return &login.OAuth{Name: spec.Name, Config: config, RedirectPort: redirectPortKey.Get(s), Endpoints: issuer.Metadata{
		TokenURL: config.TokenURL, AuthorizationURL: authorizationURLKey.Get(s), DeviceURL: deviceURLKey.Get(s), RevocationURL: revocationURLKey.Get(s),
	}}, err
}
