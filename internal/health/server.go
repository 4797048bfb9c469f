package health

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tap-mysql/internal/drift"
)

// Serve answers /metrics and /healthz until stop is called. Patience is how long output may wait for the target before the run
// counts as unhealthy.
func (m *Monitor) Serve(address string, patience time.Duration) (stop func(), err error) {
	if !strings.Contains(address, ":") {
		address = net.JoinHostPort("127.0.0.1", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if problem := m.problem(patience); problem != "" {
			http.Error(w, problem, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends with ErrServerClosed.
	return func() { _ = server.Close() }, nil
}

// problem says why the run is unhealthy, or gives "".
func (m *Monitor) problem(patience time.Duration) string {
	if waited := m.Lag().Waited; waited > patience {
		return fmt.Sprintf("output has waited %s for the target", waited.Round(time.Second))
	}
	for _, f := range m.feeds() {
		if drift.AwaitsAlter(f.Bookmark().Warnings) {
			return fmt.Sprintf("stream %s waits for its table in the destination to be altered", f.Spec.Name)
		}
	}
	return ""
}

// collector reads the run at each scrape, so that nothing is counted twice and nothing is done between scrapes.
type collector struct{ monitor *Monitor }

func (c collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	lag := c.monitor.Lag()
	to <- prometheus.MustNewConstMetric(prometheus.NewDesc("tap_mysql_lag_seconds",
		"Age of the oldest change that the target has not taken, or under the runner confirmed.", nil, nil), prometheus.GaugeValue, lag.Worst().Seconds())

	family := func(kind prometheus.ValueType, name, help string) func(stream string, value float64) {
		description := prometheus.NewDesc("tap_mysql_"+name, help, []string{"stream"}, nil)
		return func(stream string, value float64) {
			to <- prometheus.MustNewConstMetric(description, kind, value, strings.ToValidUTF8(stream, "\uFFFD"))
		}
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	var (
		streamLag = family(gauge, "stream_lag_seconds", "The lag of a stream that reads the log.")
		records   = family(counter, "records_total", "Records sent in this run, deletes included.")
		deletes   = family(counter, "deletes_total", "Deletes sent in this run.")
		warnings  = family(gauge, "standing_warnings", "Standing warnings in the stream's bookmark.")
		copying   = family(gauge, "stream_copying", "1 while a copy of the stream is due or unfinished.")
		waiting   = family(gauge, "stream_waiting", "1 while the stream waits for its table in the destination to be altered.")
		lastCopy  = family(gauge, "last_copy_timestamp_seconds", "When the stream's last copy began.")
	)
	for _, f := range c.monitor.feeds() {
		name, b := f.Spec.Name, f.Bookmark()
		sent, deleted := f.Sent()
		records(name, float64(sent))
		deletes(name, float64(deleted))
		warnings(name, float64(len(b.Warnings)))
		copying(name, oneIf(b.Copy != nil || b.Recopy != ""))
		waiting(name, oneIf(drift.AwaitsAlter(b.Warnings)))
		if age, readsLog := lag.Streams[f]; readsLog {
			streamLag(name, age.Seconds())
		}
		if at := b.Memo.Destination.LastCopyAt; !at.IsZero() {
			lastCopy(name, float64(at.Unix()))
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
