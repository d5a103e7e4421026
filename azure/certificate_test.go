package azure_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

type certified struct {
	cert *x509.Certificate
	key  *rsa.PrivateKey
}

var identity, otherIdentity = sync.OnceValue(certify), sync.OnceValue(certify)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func certify() certified {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
	return certified{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))), key}
}

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (c certified) chain() []*x509.Certificate { return []*x509.Certificate{c.cert} }
func (c certified) certPEM() string            { return block("CERTIFICATE", c.cert.Raw) }
func (c certified) keyPEM() string {
	return block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(c.key)))
}
func (c certified) pem() string { return c.certPEM() + c.keyPEM() }
func (c certified) pfx(encoder *pkcs12.Encoder, password string) string {
	return string(must(encoder.Encode(c.key, c.cert, nil, password)))
}

func utf16(text string) string {
	return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
}

func TestACertificateLogsInHoweverItWasSaved(t *testing.T) {
	id := identity()
	for name, tc := range map[string]struct{ file, password string }{
		"key first":          {id.keyPEM() + id.certPEM(), ""},
		"PKCS#1":             {id.certPEM() + block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(id.key)), ""},
		"issuer first":       {otherIdentity().certPEM() + id.pem(), ""},
		"bag attributes":     {"Bag Attributes\n    localKeyID: 01\n" + id.pem(), ""},
		"CRLF and a BOM":     {"\ufeff" + strings.ReplaceAll(id.pem(), "\n", "\r\n"), ""},
		"CR":                 {strings.ReplaceAll(id.pem(), "\n", "\r"), ""},
		"PFX in base64":      {base64.StdEncoding.EncodeToString([]byte(id.pfx(pkcs12.Modern2023, ""))) + "\n", ""},
		"UTF-16":             {utf16(id.pem()), ""},
		"indented":           {"  " + strings.ReplaceAll(id.pem(), "\n", "\n  "), ""},
		"escaped line ends":  {strings.ReplaceAll(id.pem(), "\n", `\n`), ""},
		"needless password":  {id.pem(), "unused"},
		"PFX with AES":       {id.pfx(pkcs12.Modern2023, "pw"), "pw"},
		"PFX with 3DES":      {id.pfx(pkcs12.LegacyDES, "pw"), "pw"},
		"PFX, no password":   {id.pfx(pkcs12.Modern2023, ""), ""},
		"spaces in password": {id.pfx(pkcs12.Modern2023, " pw "), " pw "},
		"newline after it":   {id.pfx(pkcs12.Modern2023, "pw"), "pw\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.Issuer.TrustCertificate(id.cert)
				config := w.config()
				config.CertificateFile, config.CertificatePassword = writeFile(w, tc.file), tc.password
				assert.True(w, w.Issuer.Valid(w.token(w.login(config), armRequest).Token))
			})
		})
	}
}

func TestABadCertificateSaysWhatIsWrong(t *testing.T) {
	id, ec := identity(), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	for want, file := range map[string]string{
		"no private key":                 id.certPEM(),
		"is empty":                       "",
		"no certificate":                 id.keyPEM(),
		"belongs to another certificate": id.certPEM() + otherIdentity().keyPEM(),
		"PEM key is encrypted":           id.certPEM() + block("ENCRYPTED PRIVATE KEY", []byte(marker)),
		"not an RSA key":                 id.certPEM() + block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(ec))),
		"PASSWORD) does not open it":     id.pfx(pkcs12.Modern2023, "another"),
		"neither PEM nor a PFX":          marker,
		"larger than 1 MiB":              strings.Repeat("x", 1<<20+1),
	} {
		_, err := azure.NewCredential(azure.Config{TenantID: "t", ClientID: "c", CertificateFile: writeFile(t, file), CertificatePassword: marker})
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "ARM_CLIENT_CERTIFICATE_PATH")
		assert.True(t, tokensource.IsFatal(err))
		assertHides(t, err, marker)
	}
}

func FuzzCertificate(f *testing.F) {
	f.Add([]byte(identity().pem()))
	f.Add([]byte(identity().pfx(pkcs12.Modern2023, marker)))
	f.Add([]byte("-----BEGIN " + marker))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := azure.NewCredential(azure.Config{TenantID: "t", ClientID: "c", Certificate: data, CertificatePassword: marker}); err != nil {
			assert.True(t, tokensource.IsFatal(err))
			assertHides(t, err, marker)
		}
	})
}
