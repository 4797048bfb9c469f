package source

import (
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"tap-mysql/internal/fault"
)

// hostKeys are the keys that the SSH host may show. With none, any is accepted with a warning.
type hostKeys struct {
	fingerprints []string
	// algorithms are those to ask for, in order of preference.
	algorithms []string
	warning    sync.Once
}

func parseHostKeys(text string) (*hostKeys, error) {
	pins := &hostKeys{}
	var preferred []string
	for line := range strings.Lines(strings.ReplaceAll(text, `\n`, "\n")) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		// The host name that starts a known_hosts line is read as an option, and ignored.
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			pins.fingerprints = append(pins.fingerprints, ssh.FingerprintSHA256(key))
			preferred = append(preferred, algorithmsOf(key.Type())...)
			continue
		}
		at := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "SHA256:") })
		if at < 0 {
			return nil, fault.Input("ssh_tunnel.host_key is neither a public key nor a fingerprint: give a line from ssh-keyscan, or SHA256:...")
		}
		pins.fingerprints = append(pins.fingerprints, strings.TrimRight(words[at], "="))
	}
	if len(pins.fingerprints) == 0 && strings.TrimSpace(text) != "" {
		return nil, fault.Input("ssh_tunnel.host_key holds only comments: give a line from ssh-keyscan, or SHA256:...")
	}
	pins.algorithms = slices.Concat(preferred,
		[]string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521}, algorithmsOf(ssh.KeyAlgoRSA))
	return pins, nil
}

// algorithmsOf gives the signature algorithms that a type of key can be used with.
func algorithmsOf(keyType string) []string {
	if keyType == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	}
	return []string{keyType}
}

func (k *hostKeys) check(host string, _ net.Addr, key ssh.PublicKey) error {
	fingerprint := ssh.FingerprintSHA256(key)
	if len(k.fingerprints) == 0 {
		k.warning.Do(func() {
			slog.Warn(fmt.Sprintf("the identity of SSH host %s is not checked: if its key is %s, set ssh_tunnel.host_key to that", host, fingerprint))
		})
		return nil
	}
	if !slices.Contains(k.fingerprints, fingerprint) {
		return &hostKeyError{key}
	}
	return nil
}

type hostKeyError struct{ shown ssh.PublicKey }

func (e *hostKeyError) Error() string {
	return fmt.Sprintf("the host's key is %s, which is not ssh_tunnel.host_key: update that only if you know that the key has changed",
		ssh.FingerprintSHA256(e.shown))
}

// otherAlgorithms leaves out those that would bring the same key again.
func (e *hostKeyError) otherAlgorithms(algorithms []string) []string {
	tried := algorithmsOf(e.shown.Type())
	others := slices.DeleteFunc(slices.Clone(algorithms), func(name string) bool { return slices.Contains(tried, name) })
	if len(others) == len(algorithms) {
		return nil
	}
	return others
}
