package fakecloud

import (
	"encoding/pem"
	"net/http/httptest"
)

// A Server is a [Cloud] on a loopback port. Its Client trusts it. Close it
// when done.
type Server struct{ *httptest.Server }

// Listen serves c over plain HTTP.
func (c *Cloud) Listen() *Server { return &Server{httptest.NewServer(c)} }

// ListenTLS serves c over HTTPS, which MSAL insists on.
func (c *Cloud) ListenTLS() *Server { return &Server{httptest.NewTLSServer(c)} }

// CertificatePEM returns the certificate that other programs must trust to
// reach a Server from [Cloud.ListenTLS].
func (s *Server) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}
