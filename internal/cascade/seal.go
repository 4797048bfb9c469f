package cascade

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"

	"tap-mysql/internal/convert"
)

// sealer keeps the keys of a masked column out of the index. Such an entry's key is a digest of its tokens, and its form
// starts with the tokens themselves, encrypted, behind their length.
type sealer struct {
	naming []byte
	cipher cipher.AEAD
}

func newSealer(secret convert.Secret) (*sealer, error) {
	block, err := aes.NewCipher([]byte(secret.Digest("cascade index seal")))
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &sealer{naming: []byte(secret.Digest("cascade index name")), cipher: aead}, err
}

func (s *sealer) seal(tokens, form []byte) (key, sealedForm []byte) {
	// The length of a value tells something of it. The padding reads as further, empty tokens.
	const nameBytes, block = 12, 32
	digest := hmac.New(sha256.New, s.naming)
	digest.Write(tokens)
	sealed := s.cipher.Seal(nil, nil, append(bytes.Clone(tokens), make([]byte, block-len(tokens)%block)...), nil)
	return digest.Sum(nil)[:nameBytes], append(append(binary.AppendUvarint(nil, uint64(len(sealed))), sealed...), form...)
}

func (s *sealer) open(sealedForm []byte) (tokens, form []byte, err error) {
	size, skip := binary.Uvarint(sealedForm)
	if tokens, err = s.cipher.Open(nil, nil, sealedForm[skip:][:size], nil); err != nil {
		return nil, nil, errors.New("the cascade index holds a key that mask_secret does not open; delete the index, and run again")
	}
	return tokens, sealedForm[skip:][size:], nil
}
