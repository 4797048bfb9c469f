package source

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"tap-mysql/internal/fault"
)

// TestEncryptedKeysAreReadOrConverted makes each key with the program that users make it with.
func TestEncryptedKeysAreReadOrConverted(t *testing.T) {
	t.Parallel()
	const toPKCS8 = "-m PKCS8 -N ''; mv key plain; openssl pkcs8 -topk8 -in plain -out key -passout pass:sesame "
	for _, c := range []struct{ made, answers string }{
		{made: "-t ecdsa -m PKCS8 -N sesame"},
		{made: "-t rsa -b 2048 -m PKCS8 -N sesame"},
		{made: "-t ecdsa -m PEM -N sesame"},
		{made: "-t ecdsa " + toPKCS8 + "-v2 des3"},
		{made: "-t ecdsa " + toPKCS8 + "-scrypt"},
		{"-t ecdsa " + toPKCS8 + "-v1 PBE-SHA1-3DES", "-passin pass:sesame -passout pass:sesame; mv NEW_key key"},
		{"-t ed25519 -Z aes256-gcm@openssh.com -N sesame", "-P sesame -N sesame -a 1"},
		{"-t ed25519 -Z chacha20-poly1305@openssh.com -N sesame", "-P sesame -N sesame -a 1"},
	} {
		dir := t.TempDir()
		shell := func(script string) {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = dir
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", script, err, output)
			}
		}
		shell("ssh-keygen -q -a 1 -C '' -f key " + c.made)
		path := filepath.Join(dir, "key")
		if c.answers != "" {
			_, err := loadSigner(path, "sesame")
			remedy := regexp.MustCompile("`(.*)`").FindStringSubmatch(cmp.Or(err, os.ErrExist).Error())
			if remedy == nil {
				t.Fatalf("%s gave %v, with no command", c.made, err)
			}
			shell(strings.ReplaceAll(remedy[1], "KEY", "key") + " " + c.answers)
		}
		signer, err := loadSigner(path, "sesame")
		check(t, err)
		if public, _ := os.ReadFile(path + ".pub"); !strings.HasPrefix(string(public), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))) {
			t.Errorf("%s gave another key", c.made)
		}
		for passphrase, want := range map[string]string{"": "is encrypted: set", "wrong": "does not unlock"} {
			if _, err := loadSigner(path, passphrase); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s with the password %q gave %v", c.made, passphrase, err)
			}
		}
	}
}
