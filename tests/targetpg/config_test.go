package targetpg

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"math/big"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tap"
	"tap-mysql/tests/harness"
)

type settings = map[string]any

// with gives a loader whose config has some more settings.
func (w *warehouse) with(more settings) *warehouse {
	other := warehouseOn(w.t, w.pg)
	maps.Copy(other.Config, w.Config)
	maps.Copy(other.Config, more)
	return other
}

func runLoader(t *testing.T, env []string, args ...string) harness.Result {
	t.Helper()
	cmd := exec.Command(harness.LoaderBinary(t), args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), env...), strings.NewReader(schema()+record(`"id":1`)+record(`"id":2,`+deleted))
	return harness.Execute(t, cmd)
}

func TestAboutVersionAndHelp(t *testing.T) {
	t.Parallel()
	var about struct {
		Name, Version string
		Settings      struct {
			Properties map[string]struct{ Secret bool }
		}
	}
	must(t, json.Unmarshal(runLoader(t, nil, "--about").Stdout, &about))
	if about.Name != "target-pg" || about.Version != tap.Version || !about.Settings.Properties["password"].Secret {
		t.Errorf("--about gives %+v, and the tap is of version %s", about, tap.Version)
	}
	for args, phrase := range map[string]string{"--about --format=markdown": "| `hard_delete` | `false` |", "--version": tap.Version, "-h": "--config FILE"} {
		result := runLoader(t, nil, strings.Fields(args)...)
		if result.AssertSucceeded(); !strings.Contains(string(result.Stdout), phrase) {
			t.Errorf("%s prints %s", args, result.Stdout)
		}
	}
}

func TestBadCommandLines(t *testing.T) {
	t.Parallel()
	for phrase, args := range map[string][]string{
		"no config is given":        nil,
		`did you mean "--config"?`:  {"--confg", "x"},
		"needs an argument":         {"--config"},
		"no other arguments":        {"postgres://user:hunter2@x"},
		"not JSON text":             {"--config", `{"password": "hunter2"}`},
		"check the path":            {"--config", "missing.json"},
		"no trailing comma":         {"--config", harness.WriteFile(t, "comma.json", `{"password": "hunter2",}`)},
		"does not hold a JSON":      {"--config", harness.WriteFile(t, "empty.json", "")},
		"host, user and database":   {"--config", harness.WriteFile(t, "few.json", `{"password": "hunter2"}`)},
		"sqlalchemy_url, or a file": {"--config", harness.WriteFile(t, "url.json", `{"sqlalchemy_url": "mysql://user:hunter2@x"}`)},
		"use json or markdown":      {"--about", "--format", "yaml"},
	} {
		result := runLoader(t, nil, args...)
		if result.AssertFailed(2, phrase); strings.Contains(result.Stderr, "hunter2") {
			t.Errorf("the password is in: %s", result.Stderr)
		}
	}
}

func TestSettingsThatAreRefused(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	for phrase, more := range map[string]settings{
		"stream_maps is not applied":        {"stream_maps": settings{"t": settings{"email": nil}}},
		"ssh_tunnel is not applied":         {"ssh_tunnel": settings{"enable": true}},
		"data would go around it":           {"ssh_tunnel.enable": "true"},
		"flattening_enabled is not":         {"flattening_enabled": true},
		"load_method overwrite":             {"load_method": "overwrite"},
		"hard_delete must be true or false": {"hard_delete": "perhaps"},
		"parallelism must be a whole":       {"parallelism": 1.5},
		"must be a number from 0.01":        {"flush_interval_seconds": 0},
		"ssl_mode must be one of":           {"ssl_mode": "strict"},
		"each entry of tables":              {"tables": []settings{{"stream": "a", "tabel": "b"}}},
		`the stream "a" twice`:              {"tables": []settings{{"stream": "a", "table": "b"}, {"stream": "a", "table": "c"}}},
	} {
		w.with(more).try(schema()).AssertFailed(2, phrase)
	}
	w.assert("SELECT to_regclass('loaded.t')", "")
	w.with(settings{"database": "missing"}).try().AssertFailed(1, "the database does not exist")

	harmless := w.with(settings{
		"stream_maps": settings{}, "ssh_tunnel": settings{"enable": false, "port": 22}, "flattening_enabled": nil, "load_method": "append-only",
		"use_copy": true, "dialect+driver": "postgresql+psycopg", "port": fmt.Sprint(w.pg.Port), "hard_delte": true,
	})
	if log := harmless.load(schema()).Stderr; strings.Count(log, "WARNING") != 1 || !strings.Contains(log, `did you mean "hard_delete"?`) {
		t.Errorf("want one warning, of hard_delte:\n%s", log)
	}
}

func TestConfigFromFilesAndEnvironment(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	file := harness.WriteFile(t, "config.json", "\ufeff"+`{"default_target_schema": "overridden", "hard_delete": false}`)
	env := []string{
		"TARGET_PG_SQLALCHEMY_URL=" + strings.Replace(w.pg.URL(), "postgres:", "postgresql+psycopg:", 1), "TARGET_PG_HARD_DELETE=Yes",
		`TARGET_PG_TABLES=[{"stream": "shop-t", "schema": "loaded"}]`, "TARGET_PG_PARALLELISM=", "TARGET_PG__DIALECT=x", "TARGET_PG_LOG_LEVEL=warning",
	}
	result := runLoader(t, env, "-c", file, "--config", "ENV")
	if result.AssertSucceeded(); result.Stderr != "" {
		t.Errorf("logged %s", result.Stderr)
	}
	w.assert("SELECT id FROM loaded.t", "1")
	runLoader(t, append(env, "TARGET_PG_SSH_TUNNEL_ENABLE=true"), "--config", "ENV").AssertFailed(2, "ssh_tunnel")
}

// selfSigned gives a certificate that is its own authority, and its key.
func selfSigned(t *testing.T, name string) (certificate, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.ParseIP("127.0.0.1")},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestTLSAndPasswords(t *testing.T) {
	t.Parallel()
	w := warehouseOn(t, testserver.StartPostgres(t))
	w.with(settings{"ssl_enable": true, "ssl_mode": "require"}).try().AssertFailed(1, "the handshake failed")

	const password = ` it's \a secret `
	server, serverKey := selfSigned(t, "server")
	client, clientKey := selfSigned(t, "by_certificate")
	for name, content := range map[string]string{
		"server.crt": server, "server.key": serverKey, "clients.crt": client,
		"pg_hba.conf": "hostssl all by_certificate 127.0.0.1/32 cert\nhostssl all by_password 127.0.0.1/32 scram-sha-256\nhost all " + w.pg.User + " 127.0.0.1/32 trust\n",
	} {
		w.pg.WriteFile(t, name, []byte(content))
	}
	for _, statement := range []string{
		"CREATE ROLE by_certificate LOGIN; CREATE ROLE by_password LOGIN PASSWORD $$" + password + "$$",
		"ALTER SYSTEM SET ssl = on", "ALTER SYSTEM SET ssl_ca_file = 'clients.crt'", "SELECT pg_reload_conf()",
	} {
		w.exec(statement)
	}
	for w.pg.Value(t, "SHOW ssl") != "on" {
		time.Sleep(10 * time.Millisecond)
	}

	w = w.with(settings{"user": "by_password", "password": password})
	w.load()
	w.with(settings{"password": "wrong"}).try().AssertFailed(1, "refused the user or the password")
	w.with(settings{"ssl_mode": "verify-full"}).load().AssertLogged("the server is not verified; set ssl_enable")

	w = w.with(settings{"ssl_enable": true})
	w.try().AssertFailed(1, "the handshake failed")
	w.with(settings{"ssl_mode": "require"}).load()
	for _, mode := range []string{"require", "verify-ca", "verify-full"} {
		w.with(settings{"ssl_mode": mode, "ssl_certificate_authority": client}).try().AssertFailed(1, "the handshake failed")
		w.with(settings{"ssl_mode": mode, "ssl_certificate_authority": server}).load()
	}

	w = w.with(settings{"user": "by_certificate", "ssl_certificate_authority": harness.WriteFile(t, "ca.crt", server)})
	w.try().AssertFailed(1, "refused the user")
	w = w.with(settings{"ssl_client_certificate_enable": true, "ssl_client_certificate": client, "ssl_client_private_key": strings.ReplaceAll(clientKey, "\n", `\n`)})
	w.load()
	w.with(settings{"ssl_client_private_key": serverKey}).try().AssertFailed(2, "a matching pair")
}
