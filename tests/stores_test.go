package tests

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// download copies a prefix with pyarrow's client for that store.
func download(t *testing.T, bucket *testserver.Bucket, prefix string) string {
	t.Helper()
	folder := t.TempDir()
	cmd := exec.Command(filepath.Join(testserver.Tool(t, "parquet-readers"), "python"), "testdata/download.py", bucket.Scheme, bucket.Name+"/"+prefix, folder)
	cmd.Env = append(os.Environ(), bucket.Env(bucket.Endpoint)...)
	harness.Execute(t, cmd).AssertSucceeded()
	return folder
}

func TestFilesInBuckets(t *testing.T) {
	t.Parallel()
	for _, scheme := range testserver.BucketSchemes() {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			bucket := testserver.StartBucket(t, scheme)
			t.Run("batches", func(t *testing.T) { testBatchesInBucket(t, bucket) })
			t.Run("lake", func(t *testing.T) { testLakeInBucket(t, bucket) })
		})
	}
}

func testBatchesInBucket(t *testing.T, bucket *testserver.Bucket) {
	t.Parallel()
	p, proxy, root := onMySQL84(t), bucket.Proxy(t), bucket.URL("batches")
	createOrders(p, 100)
	storage := map[string]any{"root": root}
	p.Destination, p.Env = nil, bucket.Env(proxy.Endpoint)
	if bucket.Scheme == "s3" {
		p.Env, storage["endpoint"] = bucket.Env(bucket.Endpoint), proxy.Endpoint
	}
	p.Config["batch_config"] = map[string]any{"encoding": map[string]any{"format": "parquet"}, "storage": storage, "batch_size": 40}
	for place, want := range map[string]string{bucket.Scheme + "://absent": "answered 404", root: "takes the login"} {
		storage["root"] = place
		if report := p.Command("check").Stdout; !bytes.Contains(report, []byte(want)) {
			t.Errorf("the check of %s does not say %q:\n%s", place, want, report)
		}
	}
	storage["root"] = root
	proxy.UploadStatus.Store(http.StatusForbidden)
	refused := p.TryRun()
	refused.AssertFailed(1, "403 Forbidden", "may use it")
	if bytes.Contains(refused.Stdout, []byte(`"BATCH"`)) {
		t.Errorf("a file that was refused has been announced:\n%s", refused.Stdout)
	}
	proxy.UploadStatus.Store(0)
	proxy.UploadsToCut.Store(2)
	run := p.Run()
	run.AssertLogged("trying again")
	folder := download(t, bucket, "batches")
	var paths []string
	for _, m := range run.Messages {
		for _, address := range m.Manifest {
			paths = append(paths, "'"+strings.Replace(address, root, folder, 1)+"'")
		}
	}
	harness.DuckDB(t, "FROM read_parquet(["+strings.Join(paths, ", ")+"])").AssertEquals(t, p.Source("orders"))
}

func testLakeInBucket(t *testing.T, bucket *testserver.Bucket) {
	t.Parallel()
	const prefix = "a lake+thé"
	p, l := ordersInLake(t)
	proxy := bucket.Proxy(t)
	l.Folder, p.Env = bucket.URL(prefix), bucket.Env(proxy.Endpoint)
	l.Run()
	before := fmt.Sprint(l.State())
	p.Exec("DELETE FROM orders WHERE id = 1; UPDATE orders SET price = 0 WHERE id < 9")
	proxy.UploadStatus.Store(http.StatusForbidden)
	refused := l.Start().Wait()
	refused.AssertFailed(1, "403 Forbidden")
	if refused.AssertLogged("failed stream="); strings.Contains(refused.Stderr, "succeeded") {
		t.Errorf("a stream whose file was refused is said to have succeeded:\n%s", refused.Stderr)
	}
	if after := fmt.Sprint(l.State()); after != before {
		t.Fatalf("the state moved past a file that was refused: %s", after)
	}
	proxy.UploadStatus.Store(0)
	proxy.UploadsToCut.Store(1)
	l.Run().AssertLogged("trying again")
	p.Command("verify", "--against", l.Folder).AssertSucceeded()

	// DuckDB would have to download an extension to read the store.
	local := &harness.Lake{Runner: l.Runner, Folder: download(t, bucket, prefix)}
	sql := strings.ReplaceAll(local.SQL(p.Stream("orders"), "current.sql"), l.Folder, local.Folder)
	harness.DuckDB(t, sql).AssertEquals(t, p.Source("orders"))
}
