package jwt

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"
)

// keyBlock finds a key whatever became of its line breaks, which a form or a variable
// turns into spaces or into a written "\n".
var keyBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z ]*)PRIVATE KEY-----(.*?)-----END `)

// ParseKey reads the first private key in PEM text: RSA, ECDSA or Ed25519, as
// PKCS #1, PKCS #8 or SEC 1. Its errors quote nothing.
func ParseKey(text string) (crypto.Signer, error) {
	found := keyBlock.FindStringSubmatch(text)
	switch {
	case found == nil:
		return nil, errors.New(`there is no private key in PEM, from "-----BEGIN" to "-----END"`)
	case strings.Contains(found[1]+found[2], "ENCRYPTED"):
		return nil, errors.New(`the private key is encrypted; "openssl pkey" removes its password`)
	case found[1] == "OPENSSH ":
		return nil, errors.New(`the private key is in OpenSSH's format; "ssh-keygen -p -m PKCS8" converts it`)
	}
	body := strings.Join(strings.Fields(strings.NewReplacer(`\r`, "", `\n`, "").Replace(found[2])), "")
	if block, _ := pem.Decode([]byte("-----BEGIN KEY-----\n" + body + "\n-----END KEY-----")); block != nil {
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // an error leaves no key
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	return nil, errors.New("the private key is damaged, or is not RSA, ECDSA or Ed25519")
}
