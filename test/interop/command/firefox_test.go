//go:build unix

package command_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// firefoxPreferences keep it on loopback. Chromium cannot be kept there: it always probes a public IPv6 address.
const firefoxPreferences = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.netlink.route.check.IPv4", "127.0.0.1");
user_pref("network.netlink.route.check.IPv6", "::1");
user_pref("services.settings.server", "data:,");
user_pref("fission.autostart", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

// A firefox is a real headless browser, driven through its Marionette protocol.
type firefox struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func startFirefox(t *testing.T) *firefox {
	program, profile, addr := interop.Program(t, "firefox-esr"), t.TempDir(), interop.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, "%suser_pref(\"marionette.port\", %s);\n", firefoxPreferences, port), 0o600))
	browser := newShell(t).start(program, "--headless", "--marionette", "--no-remote", "--profile", profile)
	t.Cleanup(func() { _ = browser.cmd.Wait() }) // the test's end kills it
	interop.WaitListening(t, addr)
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })

	f := &firefox{t, conn, bufio.NewReader(conn)}
	f.read() // its greeting
	f.call("NewSession", `{"acceptInsecureCerts": true, "timeouts": {"implicit": 60000}}`)
	return f
}

func (f *firefox) read() []byte {
	require.NoError(f.t, f.conn.SetDeadline(time.Now().Add(2*time.Minute)))
	var length int
	_, err := fmt.Fscanf(f.in, "%d:", &length)
	require.NoError(f.t, err)
	message := make([]byte, length)
	_, err = io.ReadFull(f.in, message)
	require.NoError(f.t, err)
	return message
}

// call runs a WebDriver command, and returns the value in its result.
func (f *firefox) call(command, params string) json.RawMessage {
	f.t.Helper()
	request := fmt.Sprintf(`[0, 1, "WebDriver:%s", %s]`, command, params)
	_, err := fmt.Fprintf(f.conn, "%d:%s", len(request), request)
	require.NoError(f.t, err)
	var reply [4]json.RawMessage // a kind, an ID, an error and a result
	require.NoError(f.t, json.Unmarshal(f.read(), &reply))
	require.Equal(f.t, "null", string(reply[2]), request)
	var result struct{ Value json.RawMessage }
	require.NoError(f.t, json.Unmarshal(reply[3], &result))
	return result.Value
}

func (f *firefox) open(address string) { f.call("Navigate", fmt.Sprintf(`{"url": %q}`, address)) }

// find waits for an element, and returns its ID.
func (f *firefox) find(selector string) string {
	f.t.Helper()
	var element map[string]string
	require.NoError(f.t, json.Unmarshal(f.call("FindElement", fmt.Sprintf(`{"using": "css selector", "value": %q}`, selector)), &element))
	return element["element-6066-11e4-a52e-4f735466cecf"] // WebDriver's fixed name
}

func (f *firefox) click(selector string) {
	f.call("ElementClick", fmt.Sprintf(`{"id": %q}`, f.find(selector)))
}

func (f *firefox) fill(selector, text string) {
	f.call("ElementSendKeys", fmt.Sprintf(`{"id": %q, "text": %q}`, f.find(selector), text))
}

// text returns what a person sees of an element.
func (f *firefox) text(selector string) (text string) {
	require.NoError(f.t, json.Unmarshal(f.call("GetElementText", fmt.Sprintf(`{"id": %q}`, f.find(selector))), &text))
	return text
}
