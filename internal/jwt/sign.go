package jwt

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1" // x5t is a name for a certificate, and protects nothing
	"crypto/sha256"
	_ "crypto/sha512" // for ES384 and ES512
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"time"
)

// A Signer signs tokens with one key. It uses only [crypto.Signer], so the key
// may be in a KMS or on a card.
type Signer struct {
	key    crypto.Signer
	hash   crypto.Hash // zero for Ed25519, which hashes for itself
	width  int         // of each half of an ECDSA signature, in bytes
	header string      // encoded
}

// NewSigner chooses the algorithm by the kind of key. keyID and certificate are
// optional, and tell an issuer which key it is.
func NewSigner(key crypto.Signer, keyID string, certificate *x509.Certificate) (*Signer, error) {
	public, err := publicKey(key)
	if err != nil {
		return nil, err
	}
	s, header := &Signer{key: key}, map[string]string{"typ": "JWT"}
	switch public := public.(type) {
	case *rsa.PublicKey:
		if bits := public.N.BitLen(); bits < 2048 {
			return nil, fmt.Errorf("the RSA key has %d bits, and a JWT needs at least 2048", bits)
		}
		header["alg"], s.hash = "RS256", crypto.SHA256
	case *ecdsa.PublicKey:
		bits := public.Params().BitSize
		if s.hash = map[int]crypto.Hash{256: crypto.SHA256, 384: crypto.SHA384, 521: crypto.SHA512}[bits]; s.hash == 0 {
			return nil, fmt.Errorf("the ECDSA key is on the curve %s, and a JWT needs P-256, P-384 or P-521", public.Params().Name)
		}
		header["alg"], s.width = fmt.Sprint("ES", 8*s.hash.Size()), (bits+7)/8
	case ed25519.PublicKey:
		header["alg"] = "EdDSA"
	default:
		return nil, fmt.Errorf("the key is a %T, and a JWT needs RSA, ECDSA or Ed25519", public)
	}

	if keyID != "" {
		header["kid"] = keyID
	}
	if certificate != nil {
		if same, ok := public.(interface{ Equal(crypto.PublicKey) bool }); !ok || !same.Equal(certificate.PublicKey) {
			return nil, errors.New("the certificate is for another key")
		}
		old, current := sha1.Sum(certificate.Raw), sha256.Sum256(certificate.Raw) // ADFS knows only the old one
		header["x5t"], header["x5t#S256"] = encode(old[:]), encode(current[:])
	}
	data, _ := json.Marshal(header) // strings cannot fail
	s.header = encode(data)
	return s, nil
}

// publicKey refuses the empty keys that an ignored parsing error leaves behind, whose methods panic.
func publicKey(key crypto.Signer) (crypto.PublicKey, error) {
	switch v := reflect.ValueOf(key); key.(type) {
	case nil:
	case *rsa.PrivateKey, *ecdsa.PrivateKey:
		if !v.IsNil() && !v.Elem().IsZero() {
			return key.Public(), nil
		}
	case ed25519.PrivateKey:
		if v.Len() == ed25519.PrivateKeySize {
			return key.Public(), nil
		}
	default:
		return key.Public(), nil
	}
	return nil, errors.New("the private key is missing or empty")
}

// An Assertion is what a client says about itself.
type Assertion struct {
	Issuer   string `json:"iss"`
	Subject  string `json:"sub,omitempty"`
	Audience string `json:"aud,omitempty"`
	ID       string `json:"jti,omitempty"`
	IssuedAt int64  `json:"iat"`
	Expiry   int64  `json:"exp"`

	NotBefore int64 `json:"nbf,omitempty"`
}

// ClientAssertion returns the claims of private_key_jwt (RFC 7523), for one request.
// Auth0 allows at most 5 minutes, Keycloak refuses one that is backdated, and
// Entra wants nbf.
func ClientAssertion(clientID, audience string, now time.Time) Assertion {
	return Assertion{
		Issuer: clientID, Subject: clientID, Audience: audience, ID: rand.Text(),
		IssuedAt: now.Unix(), NotBefore: now.Add(-time.Minute).Unix(), Expiry: now.Add(4 * time.Minute).Unix(),
	}
}

// Sign returns a signed token of claims. Its errors are those of the key.
func (s *Signer) Sign(claims Assertion) (string, error) {
	payload, _ := json.Marshal(claims) // strings and numbers cannot fail
	text := s.header + "." + encode(payload)
	message := []byte(text)
	if s.hash != 0 {
		hash := s.hash.New()
		hash.Write(message)
		message = hash.Sum(nil)
	}
	signature, err := s.key.Sign(rand.Reader, message, s.hash)
	if err == nil && s.width > 0 {
		signature, err = fixedWidth(signature, s.width)
	}
	if err != nil {
		return "", fmt.Errorf("signing with the private key: %w", err)
	}
	return text + "." + encode(signature), nil
}

// fixedWidth turns the ASN.1 that an ECDSA signer returns into the two padded numbers of a JWT.
func fixedWidth(der []byte, width int) ([]byte, error) {
	var pair struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(der, &pair); err != nil || max(pair.R.BitLen(), pair.S.BitLen()) > 8*width {
		return nil, errors.New("the signature is not ECDSA in ASN.1")
	}
	return append(pair.R.FillBytes(make([]byte, width)), pair.S.FillBytes(make([]byte, width))...), nil
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }
