//go:build linux

package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// loaderRows is a million, unless BENCH_ROWS asks for a quick trial.
func loaderRows(b *testing.B) int {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("BENCH_ROWS"), strconv.Itoa(million)))
	if err != nil || rows < 1000 || rows%1000 != 0 {
		b.Fatal("BENCH_ROWS must be a multiple of 1000")
	}
	return rows
}

// warehouse is a PostgreSQL of its own beside a source.
type warehouse struct {
	source
	pg *testserver.Postgres
}

func newWarehouse(b *testing.B) warehouse {
	return warehouse{newSource(b), testserver.StartPostgres(b, "shared_buffers=1GB", "max_wal_size=4GB", "autovacuum=off")}
}

// bareTable has the columns that target-pg makes from the source's types, without those of Singer.
const bareTable = `CREATE TABLE loaded.orders (id bigint PRIMARY KEY, customer_id integer, status text, amount numeric(12,2),
	weight double precision, is_gift boolean, email text, note text, attrs jsonb, ship_date date, created_at timestamp, updated_at timestamptz)`

// load is one way to fill loaded.orders.
type load struct {
	name string
	// prepare, which may be nil, is not timed.
	prepare func()
	run     func() timing
}

// inTurn gives each load's median time. Each starts from an empty schema, and must leave so many rows.
func (w warehouse) inTurn(rounds, rows int, loads ...load) []timing {
	runs := make([][]timing, len(loads))
	for range rounds {
		for i, l := range loads {
			w.pg.Exec(w.b, "DROP SCHEMA IF EXISTS loaded CASCADE; CREATE SCHEMA loaded")
			if l.prepare != nil {
				l.prepare()
			}
			w.pg.Exec(w.b, "CHECKPOINT")
			runs[i] = append(runs[i], l.run())
			if held := w.pg.Value(w.b, "SELECT count(*) FROM loaded.orders"); held != strconv.Itoa(rows) {
				w.b.Fatalf("%s left %s rows, not %d", l.name, held, rows)
			}
		}
	}
	medians := make([]timing, len(loads))
	for i, all := range runs {
		slices.SortFunc(all, func(x, y timing) int { return cmp.Compare(x.seconds, y.seconds) })
		medians[i] = all[rounds/2]
	}
	return medians
}

// timePipe times "from | into", and gives what the latter printed. The memory is the latter's, and the CPU time both's.
func (w warehouse) timePipe(from, into *exec.Cmd) (timing, []byte) {
	reader, writer, err := os.Pipe()
	w.check(err)
	var printed, fromLog, intoLog bytes.Buffer
	from.Stdout, from.Stderr, into.Stdin, into.Stdout, into.Stderr = writer, &fromLog, reader, &printed, &intoLog
	began := time.Now()
	w.check(cmp.Or(from.Start(), into.Start(), writer.Close(), reader.Close()))
	peak := watchMemory(into.Process.Pid)
	if err := cmp.Or(into.Wait(), from.Wait()); err != nil {
		w.b.Fatalf("%s | %s: %v\n%.4000s\n%.4000s", from.Path, into.Path, err, &fromLog, &intoLog)
	}
	took := timing{seconds: time.Since(began).Seconds(), peakMB: <-peak}
	for _, cmd := range []*exec.Cmd{from, into} {
		took.cpuSeconds += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	return took, printed.Bytes()
}

// watchMemory gives a process's peak once it has ended. Unlike rusage, it does not count the parent's memory.
func watchMemory(pid int) <-chan int64 {
	result := make(chan int64, 1)
	go func() {
		var kB int64
		for ; ; time.Sleep(20 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, peak, running := strings.Cut(string(status), "VmHWM:")
			if _, err := fmt.Sscan(peak, &kB); !running || err != nil {
				result <- kB >> 10
				return
			}
		}
	}()
	return result
}

// bare is the floor: the server's own text into COPY, with nothing between.
func (w warehouse) bare() load {
	return load{"`mysql --quick` into `COPY`", func() { w.pg.Exec(w.b, bareTable) }, func() timing {
		took, _ := w.timePipe(
			exec.Command(filepath.Join(testserver.Tool(w.b, string(w.Flavor)), "mysql"), "--no-defaults", "-h", w.Host, "-P", strconv.Itoa(w.Port),
				"-u", w.User, "--password="+w.Password, "--default-character-set=utf8mb4", "--quick", "--batch", "--skip-column-names",
				"-e", "SELECT * FROM bench.orders"),
			exec.Command(filepath.Join(testserver.Tool(w.b, "postgres"), "psql"), "-X", "-v", "ON_ERROR_STOP=1", w.pg.URL(),
				"-c", "COPY loaded.orders FROM STDIN (NULL 'NULL')"))
		return took
	}}
}

// forLoader are the tap's settings for target-pg.
var forLoader = settings{"target": "target-pg"}

// sync pipes the tap into target-pg, and gives the last state.
func (w warehouse) sync(state []byte, loaderSettings settings) (timing, []byte) {
	target := harness.TargetPG(w.b, w.pg)
	for name, value := range loaderSettings {
		target.Config[name] = value
	}
	took, states := w.timePipe(w.tap("orders", logBased, state, forLoader)(), target.Cmd())
	states = bytes.TrimSpace(states)
	return took, states[bytes.LastIndexByte(states, '\n')+1:]
}

func (w warehouse) firstLoad(name string, loaderSettings settings) load {
	return load{name: name, run: func() timing {
		took, _ := w.sync(nil, loaderSettings)
		return took
	}}
}

func (w warehouse) sling() load {
	program := filepath.Join(testserver.Tool(w.b, "sling"), "sling")
	return load{name: "Sling", run: func() timing {
		cmd := exec.Command(program, "run", "--src-conn", "FROM_MYSQL", "--src-stream", "bench.orders", "--primary-key", "id",
			"--tgt-conn", "INTO_POSTGRES", "--tgt-object", "loaded.orders", "--mode", "full-refresh")
		home := w.b.TempDir()
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + home, "SLING_HOME_DIR=" + home, "SLING_DISABLE_TELEMETRY=true", "AWS_EC2_METADATA_DISABLED=true",
			"INTO_POSTGRES=" + w.pg.URL(), fmt.Sprintf("FROM_MYSQL=mysql://%s:%s@%s:%d/bench", w.User, w.Password, w.Host, w.Port),
		}
		return timeOnce(w.b, cmd, nil)
	}}
}

// meltano times a run of a project that has run before, as a scheduled one has, so its catalog is cached.
func (w warehouse) meltano(name string, batch settings) load {
	p := harness.Attach(w.b, w.Server, "bench")
	for name, value := range forLoader {
		p.Config[name] = value
	}
	if batch != nil {
		p.Config["batch_config"] = batch
	}
	project := p.Meltano(harness.TargetPG(w.b, w.pg))
	project.Extras = settings{"select": []string{"bench-orders.*"}}
	project.Command("select", "tap-mysql", "--list").AssertSucceeded()
	return load{name: name, run: func() timing {
		var before, after syscall.Rusage
		w.check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &before))
		began := time.Now()
		project.Run()
		took := timing{seconds: time.Since(began).Seconds()}
		w.check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &after))
		took.cpuSeconds = time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()).Seconds()
		return took
	}}
}

// updates times a run that reads an update of every row from the log.
func (w warehouse) updates() load {
	var state []byte
	return load{"An update of each row, from the log", func() {
		_, state = w.sync(nil, nil)
		w.exec("UPDATE orders SET amount = amount + 1")
	}, func() timing {
		took, _ := w.sync(state, nil)
		want := w.Rows(w.b, "SELECT SUM(amount) FROM bench.orders")[0][0]
		if got := w.pg.Value(w.b, "SELECT sum(amount) FROM loaded.orders"); got != want {
			w.b.Fatalf("the amounts add up to %s, not %s", got, want)
		}
		return took
	}}
}

// BenchmarkLoader times the whole way into PostgreSQL, beside the bare pipe and Sling.
func BenchmarkLoader(b *testing.B) {
	w, rows := newWarehouse(b), loaderRows(b)
	w.fill(rows)
	files := func(compression string) settings {
		return settings{"storage": settings{"root": "file://" + b.TempDir()}, "encoding": settings{"compression": compression}}
	}
	loads := []load{
		w.bare(), w.firstLoad("The tap into target-pg", nil),
		w.firstLoad("The same, without `add_record_metadata`", settings{"add_record_metadata": false}),
		w.updates(), w.meltano("`meltano run` with BATCH", files("none")), w.meltano("`meltano run` with BATCH, gzipped", files("gzip")),
		w.sling(),
	}
	took := w.inTurn(3, rows, loads...)
	heading(fmt.Sprintf("%d orders into PostgreSQL; the CPU time leaves out the servers, and the memory Meltano", rows), timedColumns("Against the bare pipe", "Against target-pg")...)
	for i, l := range loads {
		row(l.name, took[i], ratio(took[i], took[0]), ratio(took[i], took[1]))
	}
}

// BenchmarkLoaderScale compares the loader's memory at ten times the rows.
func BenchmarkLoaderScale(b *testing.B) {
	heading("The tap into target-pg, whose memory this is", timedColumns()...)
	for _, rows := range []int{loaderRows(b), 10 * loaderRows(b)} {
		w := newWarehouse(b)
		w.fill(rows)
		row(fmt.Sprint(rows, " orders"), w.inTurn(1, rows, w.firstLoad("target-pg", nil))[0])
		w.Stop(b)
	}
}

// BenchmarkLoaderLag times commits in MySQL until PostgreSQL shows them, under --follow with the default settings.
func BenchmarkLoaderLag(b *testing.B) {
	const gap = 20 * time.Millisecond
	w, rows := newWarehouse(b), loaderRows(b)
	samples := max(rows/1000, 100)
	w.fill(rows)
	p := harness.Attach(b, w.Server, "bench")
	p.Config = settings{"select": []string{"bench-orders"}, "default_replication_method": logBased}
	for name, value := range forLoader {
		p.Config[name] = value
	}
	target := harness.TargetPG(b, w.pg)
	p.RunInto(target)
	loading := p.StartInto(target, "--follow")
	// Each write changes one row's customer_id, so a reading of it tells which writes have arrived.
	write := func(number int) error {
		_, err := w.DB.Exec("UPDATE bench.orders SET customer_id = ? WHERE id = 1", -number)
		return err
	}
	arrived := func() int {
		number, err := strconv.Atoi(w.pg.Value(b, "SELECT -customer_id FROM loaded.orders WHERE id = 1"))
		w.check(err)
		return number
	}
	w.check(write(1))
	loading.Await("the first write", func() bool { return arrived() == 1 })
	sent := make(chan time.Time, samples)
	go func() {
		for number := range samples {
			time.Sleep(gap)
			sent <- time.Now()
			if err := write(number + 2); err != nil {
				b.Error(err)
			}
		}
	}()
	var lags []time.Duration
	loading.Await("the last write", func() bool {
		for reached := arrived() - 1; len(lags) < reached; {
			lags = append(lags, time.Since(<-sent))
		}
		return len(lags) == samples
	})
	slices.Sort(lags)
	heading("From a commit in MySQL until PostgreSQL shows it, in seconds", "Commits", "Median", "99th percentile", "Longest")
	fmt.Printf("| %d | %.2f | %.2f | %.2f |\n", samples, lags[samples/2].Seconds(), lags[samples*99/100].Seconds(), lags[samples-1].Seconds())
}
