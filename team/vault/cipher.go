package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

// format starts every sealed value.
const format = "1:"

// Cipher encrypts small values with AES-256-GCM.
type Cipher struct {
	aead cipher.AEAD
}

// NewCipher derives a cipher from a key, which must be random.
func NewCipher(key string) (*Cipher, error) {
	derived, err := hkdf.Key(sha256.New, []byte(key), nil, "toolgate credentials", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Cipher{aead}, err
}

// Seal encrypts a value so that only Open, with the same purpose, gives it back.
func (c *Cipher) Seal(purpose string, value []byte) string {
	return format + base64.RawURLEncoding.EncodeToString(c.aead.Seal(nil, nil, value, []byte(purpose)))
}

// Open undoes Seal.
func (c *Cipher) Open(purpose, sealed string) ([]byte, error) {
	text, known := strings.CutPrefix(sealed, format)
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		data, err = c.aead.Open(nil, nil, data, []byte(purpose))
	}
	if err != nil || !known {
		return nil, errors.New("it was stored under another TOOLGATE_SECRET_KEY, or is damaged")
	}
	return data, nil
}
