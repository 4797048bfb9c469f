package source

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"

	"tap-mysql/internal/fault"
)

// errKeyCipher is for a key that is encrypted in a way that the libraries do not know.
var errKeyCipher = errors.New("unknown cipher")

// loadSigner reads the private key with which the tap logs in to the SSH host.
func loadSigner(key, passphrase string) (ssh.Signer, error) {
	text, err := readPEM("ssh_tunnel.private_key", key)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(text)
	block, _ := pem.Decode(text)
	isPKCS8 := block != nil && block.Type == "ENCRYPTED PRIVATE KEY"
	switch isEncrypted := isPKCS8 || errors.As(err, new(*ssh.PassphraseMissingError)); {
	case isEncrypted && passphrase == "":
		return nil, fault.Input("ssh_tunnel.private_key is encrypted: set ssh_tunnel.private_key_password")
	case isPKCS8:
		signer, err = decryptPKCS8(block.Bytes, passphrase)
	case isEncrypted:
		signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase))
	}
	switch {
	case err == nil:
		return signer, nil
	case errors.Is(err, x509.IncorrectPasswordError):
		return nil, fault.Input("ssh_tunnel.private_key_password does not unlock the key: correct it")
	case errors.Is(err, errKeyCipher):
		return nil, fault.Input("ssh_tunnel.private_key is damaged, or encrypted in a way that the tap cannot read: " +
			"convert it with `openssl pkcs8 -topk8 -v2 aes256 -in KEY -out NEW_KEY`")
	case strings.Contains(err.Error(), "unknown cipher"):
		return nil, fault.Input("ssh_tunnel.private_key is encrypted with a cipher that the tap cannot read, such as aes256-gcm: " +
			"convert it with `ssh-keygen -p -Z aes256-ctr -f KEY`")
	}
	return nil, fault.Input("ssh_tunnel.private_key cannot be read (%v): give a private key in OpenSSH or PEM format", err)
}

func decryptPKCS8(der []byte, passphrase string) (signer ssh.Signer, err error) {
	defer func() {
		// The library hands lengths from the file to the cipher unchecked.
		if recover() != nil {
			err = errKeyCipher
		}
	}()
	key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(passphrase))
	switch {
	case err == nil:
		return ssh.NewSignerFromKey(key)
	case strings.Contains(err.Error(), "incorrect password"):
		return nil, x509.IncorrectPasswordError
	}
	return nil, errKeyCipher
}
