package outlet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
)

func TestWrongSettingsAreNamedAndNotQuoted(t *testing.T) {
	const (
		token = "type = 'gcloud'\n"
		keys  = "type = 'aws'\n"
		proxy = "proxy = { upstream = 'https://api.example', url_env = 'U', token_env = 'T'"
	)
	for settings, want := range map[string]string{
		token + "git = ['git@hush.example:team/repo.git']":               "git has an item, number 1, that must be a URL that begins with https://",
		token + "git = ['https://a.example', 'http://hush.example']":     "number 2, that must begin with https://",
		token + "git = ['https://me:hush@git.example']":                  "must hold no password",
		token + "git = ['https://git.example/hush/*']":                   "must have no ?, # or *",
		token + "git = ['https://git.example/hush/..']":                  "must have no . or ..",
		token + "docker = ['ghcr.io/hush']":                              "a host with no path",
		token + "docker = ['*.hush.example']":                            "one registry's host",
		token + "docker = ['me:hush@ghcr.io']":                           "one registry's host",
		token + "docker = ['ghcr.io']\nusername = 'me:hush'":             "must have no colon",
		token + "username = 'hush'":                                      "add the key git or docker",
		"type = 'command'\ncommand = 'x'\ngit = 'https://git.example'":   "add the key username",
		keys + "docker = ['ghcr.io']":                                    "docker needs a token",
		token + "proxy = { upstream = 'https://api.example' }":           "add url_env or listen",
		token + "proxy = { upstream = 'https://a.example', listen = 1}":  "add token_env or secret_file",
		token + proxy + ", listen = '0.0.0.0:9201' }":                    "must be a port on loopback",
		token + proxy + ", header = 'X Key' }":                           "must be a header's name",
		token + proxy + ", header = 'host' }":                            "HTTP itself needs",
		token + proxy + ", service = 's3' }":                             "service is for signing",
		keys + proxy + " }":                                              "add service",
		keys + proxy + ", service = 's3' }":                              "add region",
		keys + proxy + ", header = 'X-Key' }":                            "header is for a token",
		token + proxy + ", listen = 'localhost:9201' }":                  "",
		token + proxy + ", listen = ':9201' }":                           "",
		token + proxy + ", listen = '[::1]:9201' }":                      "",
		token + "docker = 'localhost:5000, https://index.docker.io/v1/'": "",
	} {
		_, err := config.Parse("/config.toml", []byte("[credentials.it]\n"+settings))
		if want == "" {
			assert.NoError(t, err, settings)
		} else if assert.ErrorContains(t, err, want, settings) {
			assert.NotContains(t, err.Error(), "hush")
		}
	}
}
