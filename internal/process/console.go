// Package process is what the programs of this repository do alike: the log on stderr, and the way they end.
package process

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/progress"
)

// Console is the process's log on stderr: one line for each event, as text or as Meltano's JSON.
type Console struct {
	// Terminal is nil unless a person is watching.
	Terminal *progress.Terminal

	program    string
	structured bool
	level      slog.LevelVar

	mu  sync.Mutex
	out io.Writer
}

// NewConsole installs a Console as the default logger of the named program.
func NewConsole(program string, stderr *os.File) *Console {
	c := &Console{program: program, out: stderr, Terminal: progress.NewTerminal(stderr)}
	if c.Terminal != nil {
		c.out = c.Terminal
	}
	c.followMeltano(os.Getenv("SINGER_SDK_LOG_CONFIG"))
	slog.SetDefault(slog.New(handler{console: c}))
	return c
}

// followMeltano takes the level and the format from the logging config that Meltano writes for its plugins.
func (c *Console) followMeltano(path string) {
	var config struct {
		Root       struct{ Level string }
		Formatters map[string]struct {
			Factory string `json:"()"`
		}
	}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &config) != nil {
		return
	}
	_ = c.SetLevel(config.Root.Level) // A level of Python's own leaves the default.
	for _, formatter := range config.Formatters {
		c.structured = c.structured || strings.HasSuffix(formatter.Factory, "StructuredFormatter")
	}
}

// SetLevel takes a level as Python or log/slog spells it.
func (c *Console) SetLevel(name string) error {
	level, known := map[string]slog.Level{
		"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn,
		"error": slog.LevelError, "critical": slog.LevelError,
	}[strings.ToLower(name)]
	if !known {
		return fault.Input("log level %q is unknown; use debug, info, warning or error", name)
	}
	c.level.Set(level)
	return nil
}

// Write passes on whole lines of another program's log.
func (c *Console) Write(lines []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Write(lines)
}

// Fail prints the process's last line. It is text even under Meltano, which quotes the line as it stands.
func (c *Console) Fail(err error) {
	if c.structured && c.level.Level() > slog.LevelInfo {
		// Meltano logs a text line as info, and at this level would hide it.
		slog.Error(err.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintf(c.out, "ERROR %s\n", oneLine(err.Error()))
	c.out = io.Discard // An abandoned command may still be logging.
}

func (c *Console) print(at time.Time, level slog.Level, message string) error {
	line := fmt.Appendf(nil, "%s %s", levelName(level), oneLine(message))
	if c.structured {
		var err error
		if line, err = json.Marshal(newMeltanoRecord(c.program, at, level, message)); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.out.Write(append(line, '\n'))
	return err
}

// meltanoRecord is the structured log line of the Meltano SDK.
type meltanoRecord struct {
	Level   string          `json:"level"`
	PID     int             `json:"pid"`
	Logger  string          `json:"logger_name"`
	Time    float64         `json:"ts"`
	Thread  string          `json:"thread_name"`
	App     string          `json:"app_name"`
	Stream  *string         `json:"stream_name"`
	Message string          `json:"message"`
	Metric  json.RawMessage `json:"metric_info,omitempty"`
}

func newMeltanoRecord(program string, at time.Time, level slog.Level, message string) meltanoRecord {
	record := meltanoRecord{
		Level: strings.ToLower(levelName(level)), PID: os.Getpid(), Logger: program,
		Time: float64(at.UnixMilli()) / 1000, Thread: "main", App: program, Message: message,
	}
	if metric, ok := strings.CutPrefix(message, progress.MetricPrefix); ok && json.Valid([]byte(metric)) {
		var parsed struct{ Tags struct{ Stream *string } }
		_ = json.Unmarshal([]byte(metric), &parsed) // A metric of the whole run has no stream.
		// Meltano's console shows only the message, and the metric's name and value.
		if record.Message, record.Metric, record.Stream = "METRIC", json.RawMessage(metric), parsed.Tags.Stream; record.Stream != nil {
			record.Message += " stream=" + *record.Stream
		}
	}
	return record
}

// levelName spells a level as Python does.
func levelName(level slog.Level) string {
	if level == slog.LevelWarn {
		return "WARNING"
	}
	return level.String()
}

// oneLine also keeps control characters in a server's names from reaching a terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ReplaceAll(strings.TrimSpace(text), "\n", "; "), unicode.IsControl), " ")
}

// handler adapts the console to log/slog.
type handler struct {
	console *Console
	attrs   []slog.Attr
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.console.level.Level()
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	parts := []string{record.Message}
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), record.Attrs) {
		parts = append(parts, attr.String())
	}
	return h.console.print(record.Time, record.Level, strings.Join(parts, " "))
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.console, slices.Concat(h.attrs, attrs)}
}

func (h handler) WithGroup(string) slog.Handler { return h }
