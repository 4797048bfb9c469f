package convert

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// Secret is the mask_secret. The zero value is none. It prints as nothing.
type Secret struct {
	text, check string
}

// NewSecret takes the setting, which may be empty.
func NewSecret(text string) Secret {
	s := Secret{text: text}
	if s.IsSet() {
		s.check = hex.EncodeToString(s.derive("check")[:4])
	}
	return s
}

// IsSet reports whether there is a secret.
func (s Secret) IsSet() bool { return s.text != "" }

func (Secret) String() string { return "" }

// Check gives a few digits that tell one secret from another, or "" for none.
func (s Secret) Check() string { return s.check }

// derive gives a key for one purpose. No hash of a column's value can equal it.
func (s Secret) derive(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(s.text), []byte("tap-mysql"), purpose, sha256.Size)
	if err != nil {
		panic(err) // Only a length can be wrong.
	}
	return key
}

// Digest stands for a text that is only ever compared.
func (s Secret) Digest(text string) string {
	return hex.EncodeToString(s.derive("digest " + text)[:16])
}

// sealFormat starts what Seal gives: AES-256-GCM with a random nonce, in base64.
const sealFormat = "1:"

// Seal encrypts data that does not end in a space, for one purpose. It gives "" if there is no secret.
func (s Secret) Seal(purpose string, data []byte) string {
	const block = 64 // The length of a value tells something of it.
	if !s.IsSet() {
		return ""
	}
	padded := append(bytes.Clone(data), strings.Repeat(" ", block-len(data)%block)...)
	return sealFormat + base64.StdEncoding.EncodeToString(s.cipher().Seal(nil, nil, padded, []byte(purpose)))
}

// Unseal fails for another secret, purpose or format.
func (s Secret) Unseal(purpose, sealed string) (data []byte, ok bool) {
	encoded, isKnown := strings.CutPrefix(sealed, sealFormat)
	encrypted, err := base64.StdEncoding.DecodeString(encoded)
	if !s.IsSet() || !isKnown || err != nil {
		return nil, false
	}
	data, err = s.cipher().Open(nil, nil, encrypted, []byte(purpose))
	return bytes.TrimRight(data, " "), err == nil
}

func (s Secret) cipher() cipher.AEAD {
	block, err := aes.NewCipher(s.derive("seal"))
	if err != nil {
		panic(err) // Only a key's length can be wrong.
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // It takes any AES.
	}
	return aead
}
