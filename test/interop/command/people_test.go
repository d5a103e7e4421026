//go:build unix

package command_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// A person has a shell, a real browser, and an account at the real oidc-provider.
// The folder's tls.crt and tls.key are good for any server on 127.0.0.1.
type person struct {
	*shell
	issuer  string
	client  *http.Client
	browser *firefox
}

// newPerson's credential "api" has the given keys as well.
func newPerson(t *testing.T, lifetimeSeconds int, keys string) *person {
	if runtime.GOOS == "darwin" {
		t.Skip("Go ignores SSL_CERT_FILE here, so the issuer is not trusted")
	}
	node := interop.Program(t, "node")
	if _, err := os.Stat("../oidcprovider/node_modules/oidc-provider"); err != nil {
		interop.Missing(t, "oidc-provider")
	}
	lender := httptest.NewTLSServer(nil) // of its certificate
	lender.Close()
	der, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	sh, addr := newShell(t), interop.FreeAddr(t)
	certificate := sh.write("tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	key := sh.write("tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))

	provider := exec.Command(node, "../oidcprovider/people.js", addr, strconv.Itoa(lifetimeSeconds), certificate, key)
	provider.Env = sh.env
	interop.Start(t, provider)
	interop.WaitListening(t, addr)

	browser := sh.write("browser", "#!/bin/sh\necho \"$1\" > opened\n") // for the test to pass on
	require.NoError(t, os.Chmod(browser, 0o700))

	config := sh.write("config.toml", fmt.Sprintf("[credentials.api]\ntype = 'oauth'\ngrant = 'login'\nissuer = 'https://%s'\n%s\n", addr, keys))
	return &person{sh.with("SSL_CERT_FILE="+certificate, "BROWSER="+browser, "CREDFRESH_CONFIG="+config), "https://" + addr, lender.Client(), startFirefox(t)}
}

// logInInBrowser goes where the command sends $BROWSER, and answers the issuer there. It returns the command's output.
func (p *person) logInInBrowser(button, text string, exitCode int) string {
	login, opened := p.start(credfresh(p.tb), "login", "api"), &job{tb: p.tb, log: p.path("opened")}
	opened.await("\n")
	p.forget()
	p.browser.open(strings.TrimSpace(opened.output()))
	require.NoError(p.tb, os.Remove(opened.log))
	return p.answer(login, button, text, exitCode)
}

// logInByCode is logInInBrowser for a code that is typed.
func (p *person) logInByCode(button, text string, exitCode int) string {
	login := p.start(credfresh(p.tb), "login", "api", "--device")
	login.await("or open")
	shown := regexp.MustCompile(`open (\S+) and enter the code (\S+)`).FindStringSubmatch(login.output())
	p.forget()
	p.browser.open(shown[1])
	p.browser.fill("[name=user_code]", shown[2])
	p.browser.click("#enter")
	p.browser.click("#confirm")
	return p.answer(login, button, text, exitCode)
}

// forget makes the browser a stranger to the issuer, so that somebody else can log in.
func (p *person) forget() {
	p.browser.open(p.issuer + "/device")
	p.browser.call("DeleteAllCookies", "{}")
}

// answer types a name and clicks "allow", or a reason and "refuse".
func (p *person) answer(login *job, button, text string, exitCode int) string {
	p.browser.fill("[name=text]", text)
	p.browser.click("[name=" + button + "]")
	return login.finish(exitCode)
}

// get asks the issuer, with the token if there is one.
func (p *person) get(path, token string) (status int, body string) {
	req, err := http.NewRequest(http.MethodGet, p.issuer+path, nil)
	require.NoError(p.tb, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := p.client.Do(req)
	require.NoError(p.tb, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(p.tb, err)
	return resp.StatusCode, string(text)
}

// whoami returns what the issuer says of a new token.
func (p *person) whoami() string {
	_, body := p.get("/me", strings.TrimSpace(p.run(credfresh(p.tb), "token", "api", "--cache", "--refresh")))
	return body
}

func (p *person) counts() (counts struct{ Rotations, Reuses int }) {
	_, body := p.get("/test/counts", "")
	require.NoError(p.tb, json.Unmarshal([]byte(body), &counts))
	return counts
}
