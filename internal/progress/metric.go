package progress

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"
)

// MetricPrefix starts a log message whose rest is a Singer metric in JSON.
const MetricPrefix = "METRIC: "

type metric struct {
	Type   string  `json:"type"`
	Metric string  `json:"metric"`
	Value  float64 `json:"value"`
	Tags   tags    `json:"tags"`
}

type tags struct {
	Stream   string `json:"stream,omitempty"`
	Database string `json:"database,omitempty"`
	Table    string `json:"table,omitempty"`
	JobType  string `json:"job_type,omitempty"`
	Status   string `json:"status,omitempty"`
}

func (r *Reporter) logMetric(m metric) {
	level := slog.LevelInfo
	if r.terminal != nil {
		// Metrics are for programs, and a person is watching.
		level = slog.LevelDebug
	}
	if text, err := json.Marshal(m); err == nil {
		slog.Log(context.Background(), level, MetricPrefix+string(text))
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
