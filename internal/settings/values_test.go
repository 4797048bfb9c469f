package settings

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
)

func captureLog(t *testing.T) *bytes.Buffer {
	var log bytes.Buffer
	previous := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	t.Cleanup(func() { slog.SetDefault(previous) })
	return &log
}

func assertValues(t *testing.T, values Values, want string) {
	t.Helper()
	got, err := json.Marshal(values)
	must(t, err)
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	must(t, values.Decode(new(struct{})))
}

func TestLooseSpellings(t *testing.T) {
	for given, want := range map[string]string{
		`{"port": " 3307 ", "ssl": "True", "follow": 0}`:                                     `{"follow":false,"port":3307,"ssl":true}`,
		`{"port": 3306.0, "max_auto_recopy_rows": "5e7"}`:                                    `{"max_auto_recopy_rows":50000000,"port":3306}`,
		`{"host": " db ", "password": " p ", "user": 7}`:                                     `{"host":"db","password":" p ","user":"7"}`,
		`{"port": null, "server_id": "", "ssl_ca": "", "streams": {}}`:                       `{}`,
		`{"ssl_mode": "verify-ca", "on_log_gap": "FAIL"}`:                                    `{"on_log_gap":"fail","ssl_mode":"VERIFY_CA"}`,
		`{"select": "a-b", "session_sqls": "[\"DO 1\"]"}`:                                    `{"select":["a-b"],"session_sqls":["DO 1"]}`,
		`{"ssh_tunnel.port": "2", "ssh_tunnel": {"enable": "no"}}`:                           `{"ssh_tunnel":{"enable":false,"port":2}}`,
		`{"streams": {"a": {"where": "x", "b": {"c": {"where": "y"}}}}}`:                     `{"streams":{"a":{"where":"x"},"a.b.c":{"where":"y"}}}`,
		`{"batch_config": {"storage": {"root": null}}}`:                                      `{}`,
		`{"streams": {"a.b": {"replication_method": "log_based", "initial_copy": "false"}}}`: `{"streams":{"a.b":{"initial_copy":false,"replication_method":"LOG_BASED"}}}`,
	} {
		values := Values{}
		must(t, values.AddJSON([]byte(given)))
		assertValues(t, values, want)
	}
}

func TestLaterSourcesWin(t *testing.T) {
	log := captureLog(t)
	values := Values{}
	must(t, values.AddJSON([]byte(`{"host": "a", "port": 1, "select": ["x"], "ssh_tunnel": {"host": "bastion"}}`)))
	must(t, values.AddJSON([]byte(`{"host": "b", "port": null, "select": ["y"]}`)))
	values.AddEnvironment([]string{
		"TAP_MYSQL_PASSWORD=a=b", "TAP_MYSQL_SSH_TUNNEL_PORT=2", `TAP_MYSQL_STREAMS={"s": {"lookback_seconds": "3"}}`,
		"TAP_MYSQL__SELECT=[]", "TAP_MYSQL_LOG_LEVEL=info", "HOST=c", "TAP_MYSQL_PROT=9",
	})
	assertValues(t, values, `{"host":"b","password":"a=b","port":1,"select":["y"],`+
		`"ssh_tunnel":{"host":"bastion","port":2},"streams":{"s":{"lookback_seconds":3}}}`)
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "did you mean TAP_MYSQL_PORT?") {
		t.Errorf("want one warning, about TAP_MYSQL_PROT; got:\n%s", got)
	}
}

func TestWarnings(t *testing.T) {
	for given, want := range map[string]string{
		`{"pasword": "hunter2"}`:                 `did you mean \"password\"?`,
		`{"Host": "a"}`:                          `did you mean \"host\"?`,
		`{"streams": {"a": {"wehre": "id"}}}`:    `\"streams.a.wehre\" is ignored; did you mean \"where\"?`,
		`{"replication_method": "LOG_BASED"}`:    "default_replication_method",
		`{"colour": 1}`:                          "--about",
		`{"start_date": "2020-01-01T00:00:00Z"}`: "start_date is ignored",
	} {
		log, values := captureLog(t), Values{}
		must(t, values.AddJSON([]byte(given)))
		must(t, values.Decode(new(struct{})))
		if !strings.Contains(log.String(), want) || strings.Contains(log.String(), "hunter2") {
			t.Errorf("%s: logged %q, want %q and no secret", given, log, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for given, want := range map[string]string{
		`{"port": "hunter2"}`:                                   "port must be a whole number",
		`{"port": 70000}`:                                       "port must be <= 65535",
		`{"port": 1e999999999}`:                                 "port must be <= 65535",
		`{"password": ["hunter2"]}`:                             "password must be a string",
		`{"ssl": "maybe"}`:                                      "ssl must be true or false",
		`{"select": [true]}`:                                    "select.0 must be a string",
		`{"ssh_tunnel": "hunter2"}`:                             "ssh_tunnel must be a JSON object",
		`{"default_replication_method": "cdc"}`:                 `is "cdc" but must be one of FULL_TABLE, INCREMENTAL, LOG_BASED`,
		`{"streams": {"é/ *": {"on_truncate": "bridge"}}}`:      "streams.é/ *.on_truncate is \"bridge\" but must be one of recopy, warn, fail",
		`{"streams": {"a": "LOG_BASED"}}`:                       "streams.a must be a JSON object",
		`{"batch_config": {"encoding": {"format": "feather"}}}`: "must be one of jsonl, parquet",
		`{"stream_maps": {"users": {"email": null}}}`:           "stream_maps is not supported",
		`{"flattening_enabled": true}`:                          "flattening_enabled is not supported",
	} {
		values := Values{}
		must(t, values.AddJSON([]byte(given)))
		err := values.Decode(new(struct{}))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no secret", given, err, want)
		}
	}
}

func TestSwitchedOffKeysOfOtherTapsPassQuietly(t *testing.T) {
	log, values := captureLog(t), Values{}
	must(t, values.AddJSON([]byte(`{"stream_maps": {}, "flattening_enabled": "false", "is_vitess": false,
		"faker_config": {"seed": 1}, "engine": "MariaDB", "use_gtid": "false", "cursorclass": "x"}`)))
	must(t, values.Decode(new(struct{})))
	if log.Len() > 0 {
		t.Errorf("logged %s", log)
	}
}

func TestUnsupportedSettingsThatAreOffPass(t *testing.T) {
	log := captureLog(t)
	for _, off := range []string{`{}`, `[]`, `false`, `0`, `null`, `"no"`, `"False"`, `"{}"`, `"null"`, `""`} {
		values := Values{}
		must(t, values.AddJSON([]byte(`{"stream_maps": `+off+`, "flattening_enabled": `+off+`, "is_vitess": `+off+`}`)))
		must(t, values.Decode(new(struct{})))
	}
	if log.Len() > 0 {
		t.Errorf("logged %s", log)
	}
}
