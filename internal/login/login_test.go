//go:build unix

package login

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func script(t *testing.T, text string) *Command {
	t.Helper()
	c, err := NewCommand([]string{"sh", "-c", text})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheOutputIsThePassword(t *testing.T) {
	for text, want := range map[string]string{
		`printf secret`:                           "secret",
		`echo ' sé cret '; echo noise >&2`:        " sé cret ",
		`printf '\357\273\277secret\r\n\r\n'`:     "secret",
		`cat; echo 'nothing came on stdin'`:       "nothing came on stdin",
		`echo 'an agent stays behind'; sleep 3 &`: "an agent stays behind",
	} {
		if got, err := script(t, text).Password(t.Context()); got != want || err != nil {
			t.Errorf("%s gave %q, %v", text, got, err)
		}
	}
}

func TestFailuresAreNamedWithoutTheSecret(t *testing.T) {
	for text, want := range map[string]string{
		`echo secret; echo secret >&2; exit 3`: "failed (exit status 3)",
		`echo secret; kill -9 $$`:              "failed (signal: killed)",
		`echo secret >&2`:                      "printed nothing",
		`echo secret; echo user: tap`:          "more than one line",
		`printf 's\0e\0' # secret in UTF-16`:   "more than one line",
		`yes secret`:                           "more than 65536 bytes",
	} {
		_, err := script(t, text).Password(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", text, err)
		}
	}
	for _, args := range [][]string{{"vault read -token=secret"}, {"/no/such/vault -token=secret", "read"}, {"/no/such/vault", "secret"}} {
		if _, err := NewCommand(args); err == nil || strings.Contains(err.Error(), "=secret") {
			t.Errorf("%q gave %v", args, err)
		}
	}
}

func TestAHangingCommandEndsWithItsChildren(t *testing.T) {
	// A pipe shows its end once every process that had it open is gone.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	c := script(t, "sleep 600 > "+pipe+" & wait")
	c.patience = 2 * time.Second
	failure := make(chan error)
	go func() {
		_, err := c.Password(t.Context())
		failure <- err
	}()
	if _, err := os.ReadFile(pipe); err != nil {
		t.Fatal(err)
	}
	if err := <-failure; err == nil || !strings.Contains(err.Error(), "did not end within 2s") {
		t.Errorf("got %v", err)
	}
}

func TestRegionOfAnEndpoint(t *testing.T) {
	for host, want := range map[string]string{
		"shop.c1abc.eu-west-1.rds.amazonaws.com":                 "eu-west-1",
		"Shop.Cluster-ro-c1abc.US-GOV-WEST-1.rds.amazonaws.com.": "us-gov-west-1",
		"us-east-1.proxy-c1abc.ap-southeast-2.rds.amazonaws.com": "ap-southeast-2",
		"shop.c1abc.rds.cn-north-1.amazonaws.com.cn":             "cn-north-1",
		"shop.c1abc.cn-northwest-1.rds.amazonaws.com.cn":         "cn-northwest-1",
		"db.eu-west-1.example.com":                               "",
	} {
		if got := RDSRegion(host); got != want {
			t.Errorf("%s is in %q, want %q", host, got, want)
		}
	}
}
