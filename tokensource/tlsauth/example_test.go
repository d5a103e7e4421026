package tlsauth_test

import (
	"net/http"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tlsauth"
)

func Example() {
	certs := tokensource.New(tlsauth.Files("/run/certs/tls.crt", "/run/certs/tls.key"))
	defer certs.Close()
	client := &http.Client{Transport: tlsauth.NewTransport(certs, nil)}

	defer client.CloseIdleConnections()
	// Output:
}
