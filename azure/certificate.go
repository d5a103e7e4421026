package azure

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
)

const pemMark = "-----BEGIN "

func (c Config) certificate() (login, error) {
	if _, err := c.currentKeyPair(); err != nil {
		return login{}, err
	}
	return c.application("client certificate", func(ctx context.Context, c Config, request policy.TokenRequestOptions) (token tokensource.Token[string], _ error) {
		pair, err := c.currentKeyPair()
		if err != nil {
			return token, tokensource.Permanent(err)
		}
		inner, err := azidentity.NewClientCertificateCredential(c.TenantID, c.ClientID, pair.chain, pair.key, &azidentity.ClientCertificateCredentialOptions{
			ClientOptions:            c.ClientOptions,
			DisableInstanceDiscovery: c.DisableInstanceDiscovery,
			SendCertificateChain:     c.SendCertificateChain,
		})
		if err != nil {
			return token, tokensource.Permanent(err)
		}
		return sdkCredential{inner: inner}.ask(ctx, request)
	})
}

type keyPair struct {
	chain []*x509.Certificate
	key   crypto.PrivateKey
}

func (c Config) currentKeyPair() (pair keyPair, err error) {
	data, from := c.Certificate, varCertificate
	if c.CertificateFile != "" {
		from = varCertificateFile
		data, err = input.ReadFile(c.CertificateFile)
	}
	if err == nil {
		pair, err = parseKeyPair(data, c.CertificatePassword)
	}
	if err != nil {
		return pair, fmt.Errorf("%v: %w", from, err)
	}
	return pair, nil
}

func parseKeyPair(data []byte, password string) (pair keyPair, err error) {
	switch {
	case len(data) == 0:
		return pair, errors.New("it is empty")
	case len(data) > input.MaxFile:
		return pair, errors.New("it is larger than 1 MiB")
	}
	if text := input.Text(data); strings.Contains(text, pemMark) {
		pair, err = parsePEM(text)
	} else if decoded, notBase64 := fromBase64(text); notBase64 == nil {
		pair, err = parsePFX(decoded, password) // as Key Vault hands it out
	} else {
		pair, err = parsePFX(data, password)
	}
	if err != nil {
		return pair, err
	}
	key, ok := pair.key.(*rsa.PrivateKey)
	if !ok {
		return pair, errNotRSA
	}
	if !slices.ContainsFunc(pair.chain, func(c *x509.Certificate) bool { return key.PublicKey.Equal(c.PublicKey) }) {
		return pair, errors.New("the private key belongs to another certificate")
	}
	return pair, nil
}

var errNotRSA = errors.New("the private key is not an RSA key, which Entra requires")

func parsePEM(text string) (pair keyPair, err error) {
	switch {
	case strings.Contains(text, pemMark+"ENCRYPTED"), strings.Contains(text, ",ENCRYPTED"):
		return pair, errors.New("the PEM key is encrypted; decrypt it, or use a PFX file with its password")
	case strings.Contains(text, pemMark+"EC PRIVATE KEY"):
		return pair, errNotRSA
	}
	// PEM pasted from YAML is indented, and from JSON has its line ends escaped.
	var lines []string
	for line := range strings.Lines(strings.NewReplacer(`\r`, "", `\n`, "\n", "\r\n", "\n", "\r", "\n").Replace(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	if pair.chain, pair.key, err = azidentity.ParseCertificates([]byte(strings.Join(lines, "\n")), nil); err != nil {
		return pair, fmt.Errorf("the PEM must hold a whole certificate and its private key: %w", err)
	}
	return pair, nil
}

// parsePFX does not use azidentity's parser, which cannot read the AES
// encryption that OpenSSL 3 and Windows now write.
func parsePFX(data []byte, password string) (keyPair, error) {
	key, leaf, rest, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) && input.Trim(password) != password {
		key, leaf, rest, err = pkcs12.DecodeChain(data, input.Trim(password))
	}
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return keyPair{}, fmt.Errorf("%v does not open it", varPassword)
	case err != nil:
		return keyPair{}, errors.New("it is neither PEM nor a PFX that holds a certificate and its private key")
	}
	return keyPair{append([]*x509.Certificate{leaf}, rest...), key}, nil
}

func fromBase64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
}
