package jwt_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/jwt"
)

func inPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestAKeyReadsTheSameHoweverItWasSaved(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	sec1, err := x509.MarshalECPrivateKey(ecKey)
	require.NoError(t, err)
	keys := map[string]crypto.Signer{
		inPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)):        rsaKey,
		inPEM("EC PARAMETERS", []byte{6, 8}) + inPEM("EC PRIVATE KEY", sec1): ecKey,
	}
	for _, key := range []crypto.Signer{rsaKey, ecKey, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))} {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		require.NoError(t, err)
		keys[inPEM("PRIVATE KEY", der)] = key
	}

	for text, want := range keys {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		saved := []string{utf16, "\ufeff" + text, `"` + text + `"`}
		for _, lineBreak := range []string{"\n", "\r\n", "\r", " ", "", `\n`, `\r\n`, "\n    "} {
			saved = append(saved, strings.ReplaceAll(text, "\n", lineBreak))
		}
		for _, text := range saved {
			got, err := jwt.ParseKey(input.Text([]byte(text)))
			require.NoError(t, err)
			assert.Equal(t, want.Public(), got.Public())
		}
	}
}

func TestWhatIsNoUsableKeyIsNamed(t *testing.T) {
	secret := []byte("correct horse battery")
	for text, says := range map[string]string{
		"":                                     "no private key",
		inPEM("PUBLIC KEY", secret):            "no private key",
		inPEM("ENCRYPTED PRIVATE KEY", secret): "encrypted",
		inPEM("OPENSSH PRIVATE KEY", secret):   "OpenSSH",
		inPEM("RSA PRIVATE KEY", secret):       "damaged",
	} {
		_, err := jwt.ParseKey(text)
		assert.ErrorContains(t, err, says)
	}
}
