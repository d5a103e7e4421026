package github_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
	"github.com/credfresh/credfresh/tokensource/github"
)

func toPEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func TestAKeyReadsTheSameHoweverItWasSaved(t *testing.T) {
	pkcs8, err := x509.MarshalPKCS8PrivateKey(fakegithub.Key())
	require.NoError(t, err)
	for format, text := range map[string]string{
		"PKCS #1": toPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(fakegithub.Key())),
		"PKCS #8": toPEM("PRIVATE KEY", pkcs8),
	} {
		for _, lineBreak := range []string{"\n", "\r\n", " ", `\n`, `\r\n`} {
			key, err := github.ParsePrivateKey([]byte(strings.ReplaceAll(text, "\n", lineBreak)))
			require.NoError(t, err, "%s with %q", format, lineBreak)
			assert.True(t, fakegithub.Key().Equal(key), "%s with %q", format, lineBreak)
		}
	}
}

func TestWhatIsNoKeyIsNamedAndNotQuoted(t *testing.T) {
	der := x509.MarshalPKCS1PrivateKey(fakegithub.Key())
	whole := toPEM("RSA PRIVATE KEY", der)
	for name, c := range map[string]struct{ text, want string }{
		"nothing":         {"", "no private key"},
		"a client secret": {"0123456789abcdef0123456789abcdef01234567", "no private key"},
		"a public key":    {toPEM("RSA PUBLIC KEY", x509.MarshalPKCS1PublicKey(&fakegithub.Key().PublicKey)), "no private key"},
		"no last line":    {whole[:len(whole)/2], "no private key"},
		"half a key":      {toPEM("RSA PRIVATE KEY", der[:len(der)/2]), "damaged"},
		"encrypted":       {toPEM("ENCRYPTED PRIVATE KEY", der), "encrypted"},
		"OpenSSH":         {toPEM("OPENSSH PRIVATE KEY", der), "ssh-keygen"},
	} {
		t.Run(name, func(t *testing.T) {
			key, err := github.ParsePrivateKey([]byte(c.text))
			require.ErrorContains(t, err, c.want)
			assert.Nil(t, key)
			for line := range strings.Lines(c.text) {
				if piece := line[:min(len(line), 12)]; !strings.HasPrefix(line, "-----") && len(piece) == 12 {
					assert.NotContains(t, fmt.Sprintf("%v %#v", err, err), piece)
				}
			}
		})
	}
}
