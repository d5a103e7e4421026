// Package tlsauth keeps an HTTP client's short-lived certificate fresh.
//
// Go's own hook, GetClientCertificate, runs only when a connection opens, so a
// busy connection outlives its certificate. [NewTransport] moves requests to new
// connections instead. Its certificates come from [Files], from Vault's PKI by
// vault.Issue, or from any Source that gives each one's NotAfter as its Expiry.
package tlsauth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/rewrite"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	rereadInterval = 3 * time.Minute
	// rewriteWindow is how long a file may be missing, half written or out of date.
	rewriteWindow = 5 * time.Second
)

type token = tokensource.Token[*tls.Certificate]

// Files returns a Source of the certificate and private key in two PEM files,
// which may be the same file. Another program, such as cert-manager or Vault's
// agent, is to replace them. A token expires with its certificate, and the files
// are read again every 3 minutes, and more often near that end.
//
// A key that does not match the certificate is a transient error, since the files
// are not replaced at the same moment. A file that stays missing or unreadable for
// 5 seconds is a [tokensource.Permanent] error, and a certificate that stays expired
// is a [*tokensource.ExpiredTokenError]. The last good pair is used while it lasts.
func Files(certFile, keyFile string) tokensource.Source[*tls.Certificate] {
	certFile, keyFile = input.Trim(certFile), input.Trim(keyFile)
	if certFile == "" || keyFile == "" {
		return sealed.Failing[*tls.Certificate]("client certificate", errors.New("the path of the certificate or the key is empty"))
	}
	if strings.Contains(certFile+keyFile, "-----BEGIN") {
		return sealed.Failing[*tls.Certificate]("client certificate", errors.New("the certificate and the key must be given as paths, and not as PEM"))
	}
	name := "client certificate " + certFile
	certFile, keyFile = absolute(certFile), absolute(keyFile)
	var writer rewrite.Retrier[*tls.Certificate]
	return sealed.Source(name, func(ctx context.Context) (token, error) {
		return writer.Do(ctx, func(context.Context) (token, time.Duration, error) {
			pair, err := readPair(certFile, keyFile)
			if err != nil {
				return token{}, rewriteWindow, err
			}
			return pair, 0, nil
		})
	})
}

// absolute returns a path that still holds if the program changes its folder.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

var (
	encryptedKey = regexp.MustCompile(`BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED`)
	lineBreak    = regexp.MustCompile(`\s*[\r\n]\s*`) // with any indentation, as a block that was pasted from YAML has
)

func readPEM(path string) ([]byte, error) {
	data, err := input.ReadFile(path)
	return []byte(lineBreak.ReplaceAllString("\n"+input.Text(data), "\n")), tokensource.Permanent(err)
}

func readPair(certFile, keyFile string) (token, error) {
	certPEM, err := readPEM(certFile)
	if err != nil {
		return token{}, err
	}
	keyPEM, err := readPEM(keyFile)
	if err != nil {
		return token{}, err
	}

	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err == nil && cert.Leaf == nil { // as under GODEBUG=x509keypairleaf=0
		cert.Leaf, err = x509.ParseCertificate(cert.Certificate[0])
	}
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "does not match"):
		return token{}, fmt.Errorf("the key in %s does not match the certificate in %s", keyFile, certFile)
	case encryptedKey.Match(keyPEM):
		return token{}, tokensource.Permanent(fmt.Errorf("the key in %s is encrypted; decrypt it", keyFile))
	default:
		return token{}, tokensource.Permanent(fmt.Errorf("%s and %s are not a certificate and its key in PEM: %w", certFile, keyFile, err))
	}

	hint, now := "renew the certificate in "+certFile, time.Now()
	if now.After(cert.Leaf.NotAfter) {
		return token{}, &tokensource.ExpiredTokenError{Expiry: cert.Leaf.NotAfter, Hint: hint, Err: errors.New("the file has no newer certificate")}
	}
	return token{Value: &cert, IssuedAt: cert.Leaf.NotBefore, Expiry: cert.Leaf.NotAfter, RenewAt: now.Add(rereadInterval), Hint: hint}, nil
}
