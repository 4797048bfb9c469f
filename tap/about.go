package tap

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/settings"
)

// Version is the tap's release. The Python package reads it from this line.
const Version = "0.1.0"

// Name and Description introduce the tap.
const (
	Name        = "tap-mysql"
	Description = "Singer tap for MySQL and MariaDB, with full, incremental and log-based replication"
)

// About describes the tap and its settings, as "json" or "markdown".
func About(format string, out io.Writer) error {
	switch strings.ToLower(format) {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(struct {
			Name         string          `json:"name"`
			Description  string          `json:"description"`
			Version      string          `json:"version"`
			Capabilities []string        `json:"capabilities"`
			Settings     json.RawMessage `json:"settings"`
		}{Name, Description, Version, settings.Capabilities(), settings.Schema()})
	case "markdown":
		_, err := fmt.Fprintf(out, "# %s %s\n\n%s.\n\nCapabilities: %s.\n\n%s", Name, Version, Description,
			strings.Join(settings.Capabilities(), ", "), settings.Reference())
		return err
	}
	return fault.Input("--format %q is unknown; use json or markdown", format)
}
