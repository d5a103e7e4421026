//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
	"github.com/credfresh/credfresh/tokensource/share"
)

// github-app starts a fake GitHub at $GITHUB_API, and writes the app's key to app.pem.
// A certificate for that key goes to app.crt, and its thumbprint is $THUMBPRINT.
// Each body that asks for a token is added to the file "requests".
func githubApp(ts *testscript.TestScript, _ bool, _ []string) {
	fake, requests := fakegithub.New(), ts.MkAbs("requests")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if fake.ServeHTTP(w, req); req.Method == http.MethodPost {
			appendLine(requests, fake.State().LastRequest)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("GITHUB_API", server.URL)
	ts.Check(os.WriteFile(ts.MkAbs("app.pem"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(fakegithub.Key())}), 0o600))

	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, fakegithub.Key().Public(), fakegithub.Key())
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("app.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	thumbprint := sha256.Sum256(certificate)
	ts.Setenv("THUMBPRINT", base64.RawURLEncoding.EncodeToString(thumbprint[:]))
}

// oauth-issuer SECONDS starts an issuer at $ISSUER that grants anything but the secret
// "wrong", for that long. Each request's password and form are added to the file "requests",
// and so is the header of its client assertion.
func oauthIssuer(ts *testscript.TestScript, _ bool, args []string) {
	var issued atomic.Int32
	mux, requests := http.NewServeMux(), ts.MkAbs("requests")
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, `{"issuer": "http://%s", "token_endpoint": "http://%[1]s/token"}`, req.Host)
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		if password+req.FormValue("client_secret") == "wrong" {
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		appendLine(requests, password+" "+req.PostForm.Encode())
		header, _, _ := strings.Cut(req.FormValue("client_assertion"), ".")
		if decoded, err := base64.RawURLEncoding.DecodeString(header); err == nil && json.Valid(decoded) {
			appendLine(requests, string(decoded))
		}
		fmt.Fprintf(w, `{"access_token": "oauth-token-%d", "expires_in": %s}`, issued.Add(1), args[0])
	})
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("ISSUER", server.URL)
}

func appendLine(path, line string) {
	if file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, line) // a script that needs the line fails without it
		file.Close()
	}
}

// stored-login KEY FILE puts a login where every release must look for it.
func storedLogin(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(share.Dir(ts.MkAbs(".local/state/credfresh/logins")).Update(context.Background(), args[0], func(context.Context, []byte) ([]byte, error) {
		return []byte(ts.ReadFile(args[1])), nil
	}))
}
