package tap

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/settings"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
)

// configFiles gives a login that nothing connects to, and then more settings.
func configFiles(t *testing.T, more string) []string {
	t.Helper()
	var paths []string
	for _, text := range []string{`{"host": "127.0.0.1", "user": "tap"}`, "{" + more + "}"} {
		path := filepath.Join(t.TempDir(), "config.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	return paths
}

func load(t *testing.T, more string) (*config, source.Options, spec.Run) {
	t.Helper()
	c, err := loadConfig(configFiles(t, more))
	if err != nil {
		t.Fatal(err)
	}
	options, err := c.options()
	if err != nil {
		t.Fatal(err)
	}
	run, err := c.run()
	if err != nil {
		t.Fatal(err)
	}
	return c, options, run
}

func assertEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEverySettingHasAField(t *testing.T) {
	var schema struct {
		Properties map[string]struct{ Deprecated bool }
	}
	if err := json.Unmarshal(settings.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	// These come with the options of a stream, and have no top-level setting.
	declared := map[string]bool{"replication_method": true, "replication_key": true, "where": true, "merge_into": true}
	for name, property := range schema.Properties {
		if !property.Deprecated && name != "use_gtid" && name != "engine" {
			declared[name] = true
		}
	}
	fields := map[string]bool{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[config]()) {
		if name := field.Tag.Get("json"); name != "" {
			fields[name] = true
		}
	}
	assertEqual(t, declared, fields)
}

func TestDefaults(t *testing.T) {
	c, options, run := load(t, "")
	assertEqual(t, source.Options{Host: "127.0.0.1", Port: 3306, User: "tap", TLS: source.TLSOptions{Mode: "PREFERRED"}}, options)
	assertEqual(t, spec.Run{
		FlushInterval:   time.Minute,
		Values:          spec.Values{Tinyint1AsBoolean: true, DateAsDatetime: true},
		ActivateVersion: true, Parallelism: 2, StateInterval: 5 * time.Second, MaxRecordBytes: 50 << 20,
	}, run)
	assertEqual(t, []any{spec.FullTable, spec.Bridge, spec.Recopy, int64(900), int64(50_000_000), true},
		[]any{c.DefaultMethod, c.OnLogGap, c.OnTruncate, *c.BridgeMarginSeconds, *c.MaxAutoRecopyRows, *c.InitialCopy})
}

func TestNestedSettings(t *testing.T) {
	c, options, run := load(t, `"filter_dbs": "b, a,", "filter_schemas": ["a", "c"], "state_interval_seconds": 0.25,
		"ssh_tunnel": {"enable": "true", "host": "bastion", "private_key": "key"},
		"batch_config": {"storage": {"root": "file:///my%20data", "prefix": "x-"}}`)
	directory, _ := filepath.Abs("/my data")
	assertEqual(t, []string{"a", "b", "c"}, c.databases())
	assertEqual(t, &source.SSHOptions{Host: "bastion", Port: 22, User: "root", PrivateKey: "key"}, options.SSH)
	assertEqual(t, &spec.Batch{Prefix: "x-", Compression: "gzip", Rows: 10000}, run.Batch)
	assertEqual(t, directory, c.Batch.root.Path)
	assertEqual(t, 250*time.Millisecond, run.StateInterval)
}

func TestTLSMode(t *testing.T) {
	for more, want := range map[string]string{
		`"ssl": "false"`: "PREFERRED",
		`"ssl": "true"`:  "REQUIRED",
		`"ssl_ca": "ca"`: "VERIFY_CA",
		`"ssl_ca": "ca", "internal_hostname": "db"`:                   "VERIFY_IDENTITY",
		`"ssl_ca": "ca", "ssl_mode": "required"`:                      "REQUIRED",
		`"ssl_ca": "ca", "verify_mode": "true"`:                       "VERIFY_CA",
		`"ssl_ca": "ca", "check_hostname": "true"`:                    "VERIFY_IDENTITY",
		`"verify_mode": "true"`:                                       "VERIFY_IDENTITY",
		`"sqlalchemy_options": {"ssl_verify_identity": true}`:         "VERIFY_IDENTITY",
		`"sqlalchemy_url": "mysql://u@db/?ssl_ca=ca&charset=utf8mb4"`: "VERIFY_CA",
		`"sqlalchemy_url": "mysql+mysqldb://u@db?ssl_mode=VERIFY_CA"`: "VERIFY_CA",
		`"sqlalchemy_url": "mysql+pymysql://u@db?ssl_disabled=true"`:  "DISABLED",
	} {
		if _, options, _ := load(t, more); options.TLS.Mode != want {
			t.Errorf("%s: got %s, want %s", more, options.TLS.Mode, want)
		}
	}
}

func TestSQLAlchemyURL(t *testing.T) {
	_, options, _ := load(t, `"sqlalchemy_url": "mysql+pymysql://me:p%40ss/#?@[::1]:3307/shop?unix_socket=/run/db.sock"`)
	assertEqual(t, source.Options{
		Host: "[::1]", Port: 3307, Socket: "/run/db.sock", User: "me", Password: "p@ss/#?", Database: "shop",
		TLS: source.TLSOptions{Mode: "PREFERRED"},
	}, options)
}

func TestRefusedConfigs(t *testing.T) {
	for more, want := range map[string]string{
		`"ssl": true, "ssl_mode": "PREFERRED"`:                             "ssl asks for REQUIRED, but ssl_mode is PREFERRED",
		`"check_hostname": true, "ssl_mode": "VERIFY_CA"`:                  "check_hostname asks for VERIFY_IDENTITY",
		`"sqlalchemy_url": "postgres://me:hunter2@db/shop"`:                "sqlalchemy_url is not of the form",
		`"sqlalchemy_url": "mysql://me:x@hunter2@db/shop"`:                 "sqlalchemy_url is not of the form",
		`"sqlalchemy_options": {"ssl_cipher": "hunter2"}`:                  `"ssl_cipher" cannot be honoured`,
		`"ssh_tunnel": {"enable": true}`:                                   "set ssh_tunnel.host",
		`"stream_name_format": "{schema}_{table}"`:                         "unknown placeholder",
		`"batch_config": {"storage": {"root": "s3://me:hunter2@bucket"}}`:  "with no login",
		`"batch_config": {"storage": {"root": "gs://b", "endpoint": "x"}}`: "only for s3://",
		`"batch_config": {"storage": {"root": "ftp://host"}}`:              "give a folder, or a URL on",
		`"batch_config": {"encoding": {"compression": "zstd"}}`:            "only Parquet has",
	} {
		_, err := Open(Inputs{Configs: configFiles(t, more)})
		if !fault.IsInput(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want bad input with %q and no secret", more, err, want)
		}
	}
}
