// Package config reads and describes the settings of target-pg.
//
// After a change to schema.json, bring meltano.yml, the Hub definition and docs/target-pg.md up to date with
// "go generate ./internal/settings".
package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/loader/pgtable"
	"tap-mysql/internal/textfile"
)

const (
	envPrefix = "TARGET_PG_"
	maxBytes  = 4 << 20
)

// Config is a checked config.
type Config struct {
	Connection      *pgconn.Config
	Tables          pgtable.Settings
	ActivateVersion bool
	FlushInterval   time.Duration
	Parallelism     int
}

// given mirrors schema.json, which holds the meanings, limits and defaults.
type given struct {
	connection
	Schema              string       `json:"default_target_schema"`
	Tables              []askedTable `json:"tables"`
	HardDelete          bool         `json:"hard_delete"`
	ActivateVersion     bool         `json:"activate_version"`
	RecordMetadata      bool         `json:"add_record_metadata"`
	SanitizeText        bool         `json:"sanitize_null_text_characters"`
	TruncateNanoseconds bool         `json:"truncate_nanoseconds"`
	HexAsBytes          bool         `json:"interpret_content_encoding"`
	FlushSeconds        float64      `json:"flush_interval_seconds"`
	Parallelism         int          `json:"parallelism"`
	LockSeconds         float64      `json:"lock_timeout_seconds"`
}

// values holds settings as they were written, by name.
type values map[string]json.RawMessage

// Load reads JSON files, or for "ENV" the environment. Later ones win.
func Load(sources []string) (*Config, error) {
	if len(sources) == 0 {
		return nil, fault.Input("no config is given; pass --config FILE, or --config ENV to read %s* variables", envPrefix)
	}
	v := values{}
	for _, source := range sources {
		if source == "ENV" {
			v.addEnvironment(os.Environ())
		} else if err := v.addFile(source); err != nil {
			return nil, err
		}
	}
	config, err := v.decode()
	if err != nil {
		return nil, fault.Input("config: %w", err)
	}
	return config, nil
}

func (v values) addFile(path string) error {
	data, err := readFile(path)
	var object values
	switch failed, isFileError := errors.AsType[*fs.PathError](err); {
	case isFileError && (strings.ContainsAny(path, "{\n") || strings.Contains(path, "://")):
		// It may hold a password, so it is not repeated.
		return fault.Input("--config takes the path of a file, not JSON text or a URL; save the settings in a file and pass its path")
	case isFileError:
		return fault.Input("config %s: %w; check the path given with --config", path, failed.Err)
	case err != nil:
		return fault.Input("config %s: %w", path, err)
	case json.Unmarshal(data, &object) != nil:
		return fault.Input(`config %s: it does not hold a JSON object; write the settings as {"host": "...", "user": "..."}`, path)
	}
	for name, value := range object {
		v.set(name, value)
	}
	return nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := textfile.Read(file, maxBytes)
	if errors.Is(err, textfile.ErrTooLarge) {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right file", maxBytes>>20)
	} else if err != nil {
		return nil, err
	}
	return textfile.Clean(data)
}

// set passes over null and the empty string, which Meltano and shells give for a setting that is unset.
func (v values) set(name string, value json.RawMessage) {
	if text := string(value); text != "null" && text != `""` {
		v[name] = value
	}
}

func (v values) addEnvironment(environment []string) {
	for _, pair := range environment {
		variable, text, _ := strings.Cut(pair, "=")
		name, ours := strings.CutPrefix(variable, envPrefix)
		name = strings.Replace(strings.ToLower(name), "ssh_tunnel_", "ssh_tunnel.", 1)
		// Meltano adds its extras, such as TARGET_PG__DIALECT.
		if ours && name != "log_level" && !strings.HasPrefix(name, "_") {
			value, _ := json.Marshal(text) // A string always encodes.
			v.set(name, value)
		}
	}
}

func (v values) decode() (*Config, error) {
	if err := v.checkForeign(); err != nil {
		return nil, err
	}
	tidied := values{}
	for _, s := range settings() {
		var err error
		if tidied[s.name], err = s.tidy(v[s.name]); err != nil {
			return nil, err
		}
	}
	var g given
	data, err := json.Marshal(tidied)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &g); err != nil {
		return nil, err
	}
	if !g.TLS && g.URL == "" && (v["ssl_mode"] != nil && g.Mode != "disable" && g.Mode != "prefer" || g.Authority != "") {
		slog.Warn("config: ssl_mode and ssl_certificate_authority have no effect, so the server is not verified; set ssl_enable")
	}
	return g.resolve(!v.isFalse("process_activate_version_messages"))
}

func (g *given) resolve(processActivations bool) (*Config, error) {
	c := &Config{
		ActivateVersion: g.ActivateVersion && processActivations, FlushInterval: seconds(g.FlushSeconds), Parallelism: g.Parallelism,
		Tables: pgtable.Settings{
			Schema: g.Schema, Tables: map[string]pgtable.Name{}, FormerSchemas: []string{"melty"},
			HardDelete: g.HardDelete, RecordMetadata: g.RecordMetadata, SanitizeText: g.SanitizeText,
			TruncateNanoseconds: g.TruncateNanoseconds, HexAsBytes: g.HexAsBytes, LockTimeout: seconds(g.LockSeconds),
		},
	}
	// Meltano's definitions of other loaders default to this schema.
	if schema := os.Getenv("MELTANO_EXTRACT__LOAD_SCHEMA"); schema != "" {
		c.Tables.FormerSchemas = append(c.Tables.FormerSchemas, schema)
	}
	for _, t := range g.Tables {
		if _, twice := c.Tables.Tables[t.Stream]; twice {
			return nil, fmt.Errorf("tables lists the stream %q twice; keep one entry", t.Stream)
		}
		c.Tables.Tables[t.Stream] = pgtable.Name{Schema: t.Schema, Table: t.Table}
	}
	var err error
	c.Connection, err = g.connection.resolve()
	return c, err
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

type askedTable struct{ Stream, Schema, Table string }

func (t *askedTable) UnmarshalJSON(data []byte) error {
	type plain askedTable
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	if decoder.Decode((*plain)(t)) != nil || t.Stream == "" || cmp.Or(t.Schema, t.Table) == "" {
		return errors.New(`each entry of tables must be like {"stream": "shop-orders", "schema": "shop", "table": "orders"}; correct the config`)
	}
	return nil
}

// ignored are the settings of meltanolabs-target-postgres that change nothing here, or are read with another.
var ignored = []string{
	"use_copy", "dialect+driver", "batch_size_rows", "validate_records", "ssl_storage_directory", "stream_map_config",
	"faker_config", "flattening_max_depth", "flattening_max_key_length", "flattening_separator",
	"process_activate_version_messages",
}

// checkForeign refuses what would protect or shape the data under meltanolabs-target-postgres.
func (v values) checkForeign() error {
	var known []string
	for _, s := range settings() {
		known = append(known, s.name)
	}
	for _, name := range slices.Sorted(maps.Keys(v)) {
		switch head, _, _ := strings.Cut(name, "."); {
		case head == "stream_maps" && !v.isFalse(name):
			return errors.New("stream_maps is not applied, so the data would load unmapped; move the maps to a mapper between the tap and the loader, and remove the setting")
		case head == "ssh_tunnel" && v.asksForTunnel():
			return errors.New("ssh_tunnel is not applied, so the data would go around it; open a tunnel with ssh -L, point host and port at it, and remove the setting")
		case name == "flattening_enabled" && !v.isFalse(name):
			return errors.New("flattening_enabled is not applied, so objects would load as jsonb; flatten in a mapper, and remove the setting")
		case name == "load_method" && strings.EqualFold(plainText(v[name]), "overwrite"):
			return errors.New("load_method overwrite is not applied; remove the setting, and have the tap send ACTIVATE_VERSION")
		case slices.Contains([]string{"stream_maps", "ssh_tunnel", "flattening_enabled", "load_method"}, head), slices.Contains(ignored, head):
		case !slices.Contains(known, name):
			slog.Warn(fmt.Sprintf("config: unknown key %q is ignored; %s", name, textfile.Suggest(name, known, Name+" --about lists the settings")))
		}
	}
	return nil
}

// isFalse reports whether a setting is given as false, or as an empty object.
func (v values) isFalse(name string) bool {
	text := strings.Join(strings.Fields(plainText(v[name])), "")
	on, isBoolean := textfile.Boolean(text)
	return isBoolean && !on || text == "{}"
}

// asksForTunnel takes a tunnel that has a host and is not turned off for one that is wanted.
func (v values) asksForTunnel() bool {
	var nested values
	if text := plainText(v["ssh_tunnel"]); text != "" && json.Unmarshal([]byte(text), &nested) != nil {
		return !v.isFalse("ssh_tunnel")
	}
	tunnel := values{}
	for _, key := range []string{"enable", "host"} {
		for _, value := range []json.RawMessage{nested[key], v["ssh_tunnel."+key]} {
			if value != nil {
				tunnel.set(key, value)
			}
		}
	}
	return len(tunnel) > 0 && !tunnel.isFalse("enable")
}
