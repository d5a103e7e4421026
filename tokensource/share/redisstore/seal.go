package redisstore

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
)

// A sealed value is a header (the magic, the version and the secret's
// fingerprint), then the nonce, ciphertext and tag of AES-256-GCM.
const (
	magic   = "credfresh"
	version = 1

	secretSize      = 32
	fingerprintSize = 8
	headerSize      = len(magic) + 1 + fingerprintSize
	maxSealed       = headerSize + 12 + share.MaxValue + 16
)

// damaged is what a value that fails authentication opens as. Its own bytes
// cannot be trusted, and it must not pass for absent: only the reader knows
// whether it may be replaced.
const damaged = "(damaged)"

// A sealer encrypts and decrypts values.
type sealer struct {
	aead   func() cipher.AEAD // a func, so that fmt cannot print the key
	header []byte
}

func newSealer(secret []byte) (*sealer, error) {
	if len(secret) != secretSize {
		return nil, fmt.Errorf("the encryption key must be %d random bytes, not %d; if it is in hex or base64, decode it first", secretSize, len(secret))
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "credfresh redisstore 1", secretSize+fingerprintSize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:secretSize])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &sealer{func() cipher.AEAD { return aead }, slices.Concat([]byte(magic), []byte{version}, derived[secretSize:])}, err
}

// seal returns value encrypted and bound to key. An empty value stays empty.
func (s *sealer) seal(key string, value []byte) []byte {
	if len(value) == 0 {
		return []byte{}
	}
	return s.aead().Seal(bytes.Clone(s.header), nil, value, s.binding(key))
}

// open undoes seal.
func (s *sealer) open(key string, sealed []byte) ([]byte, error) {
	switch {
	case len(sealed) == 0:
		return nil, nil
	case len(sealed) > maxSealed:
		return sealed, nil // which the Store sees to be too large
	case len(sealed) <= len(magic) || !bytes.HasPrefix(sealed, []byte(magic)):
		return []byte(damaged), nil
	case sealed[len(magic)] > version:
		return nil, tokensource.Permanent(fmt.Errorf("the value is stored in format %d and this program reads format %d; upgrade it, or give it another key", sealed[len(magic)], version))
	case len(sealed) < headerSize:
		return []byte(damaged), nil
	case !bytes.HasPrefix(sealed, s.header):
		return nil, tokensource.Permanent(errors.New("the value was written under another encryption key; use that one, or delete the value"))
	}
	value, err := s.aead().Open(nil, nil, sealed[headerSize:], s.binding(key))
	if err != nil {
		return []byte(damaged), nil
	}
	return value, nil
}

// binding is the data that is authenticated along with the value of key.
func (s *sealer) binding(key string) []byte { return slices.Concat(s.header, []byte(key)) }
