package tests

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// faultyStore stands before a store, and spoils the uploads of Parquet files as it is told.
type faultyStore struct {
	*httptest.Server
	// toCut counts the uploads that are still to be cut in the middle.
	toCut   atomic.Int64
	refuses atomic.Bool
}

func newFaultyStore(t *testing.T, s3 *testserver.S3) *faultyStore {
	t.Helper()
	behind, err := url.Parse(s3.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	f, proxy := &faultyStore{}, httputil.NewSingleHostReverseProxy(behind)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch isUpload := r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".parquet"); {
		case isUpload && f.refuses.Load():
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		case isUpload && f.toCut.Add(-1) >= 0:
			r.Body = io.NopCloser(io.LimitReader(r.Body, r.ContentLength/2))
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(f.Close)
	return f
}

// download copies a prefix with pyarrow's S3 client.
func download(t *testing.T, s3 *testserver.S3, prefix string) string {
	t.Helper()
	const program = `
import os, sys
from pyarrow import fs
s3, prefix, to = fs.S3FileSystem(endpoint_override=sys.argv[1], region="us-east-1"), sys.argv[2], sys.argv[3]
for info in s3.get_file_info(fs.FileSelector(prefix, recursive=True)):
    if info.is_file:
        os.makedirs(os.path.dirname(to + info.path[len(prefix):]), exist_ok=True)
        with open(to + info.path[len(prefix):], "wb") as file:
            file.write(s3.open_input_stream(info.path).read())`
	folder := t.TempDir()
	cmd := exec.Command(filepath.Join(testserver.Tool(t, "parquet-readers"), "python"), "-c", program, s3.Endpoint, s3.Bucket+"/"+prefix, folder)
	cmd.Env = append(os.Environ(), s3.Env...)
	harness.Execute(t, cmd).AssertSucceeded()
	return folder
}

func TestFilesInS3(t *testing.T) {
	t.Parallel()
	s3 := testserver.StartS3(t)

	t.Run("batches", func(t *testing.T) {
		t.Parallel()
		p, faults := onMySQL84(t), newFaultyStore(t, s3)
		createOrders(p, 100)
		root := "s3://" + s3.Bucket + "/batches"
		p.Destination, p.Env, p.Config["batch_config"] = nil, s3.Env, map[string]any{
			"encoding": map[string]any{"format": "parquet"}, "storage": map[string]any{"root": root, "endpoint": faults.URL}, "batch_size": 40,
		}
		faults.refuses.Store(true)
		refused := p.TryRun()
		refused.AssertFailed(1, "403 AccessDenied", "AWS_ACCESS_KEY_ID")
		if bytes.Contains(refused.Stdout, []byte(`"BATCH"`)) {
			t.Errorf("a file that was refused has been announced:\n%s", refused.Stdout)
		}
		faults.refuses.Store(false)
		faults.toCut.Store(2)
		run := p.Run()
		run.AssertLogged("trying again")
		folder := download(t, s3, "batches")
		var paths []string
		for _, m := range run.Messages {
			for _, address := range m.Manifest {
				paths = append(paths, "'"+strings.Replace(address, root, folder, 1)+"'")
			}
		}
		harness.DuckDB(t, "FROM read_parquet(["+strings.Join(paths, ", ")+"])").AssertEquals(t, p.Source("orders"))

		p.State, p.Env = nil, slices.Concat(s3.Env, []string{"AWS_SECRET_ACCESS_KEY=wrong"})
		p.TryRun().AssertFailed(1, "403 SignatureDoesNotMatch")
	})

	t.Run("lake", func(t *testing.T) {
		t.Parallel()
		p, l := ordersInLake(t)
		faults := newFaultyStore(t, s3)
		const prefix = "a lake+thé"
		l.Folder, p.Env = "s3://"+s3.Bucket+"/"+prefix, append([]string{"AWS_ENDPOINT_URL=" + faults.URL}, s3.Env...)
		l.Run()
		before := fmt.Sprint(l.State())
		p.Exec("DELETE FROM orders WHERE id = 1; UPDATE orders SET price = 0 WHERE id < 9")
		faults.refuses.Store(true)
		l.Start().Wait().AssertFailed(1, "403 AccessDenied")
		if after := fmt.Sprint(l.State()); after != before {
			t.Fatalf("the state moved past a file that was refused: %s", after)
		}
		faults.refuses.Store(false)
		faults.toCut.Store(1)
		l.Run().AssertLogged("trying again")
		p.Command("verify", "--against", l.Folder).AssertSucceeded()

		// DuckDB would have to download an extension to read S3.
		local := &harness.Lake{Runner: l.Runner, Folder: download(t, s3, prefix)}
		sql := strings.ReplaceAll(local.SQL(p.Stream("orders"), "current.sql"), l.Folder, local.Folder)
		harness.DuckDB(t, sql).AssertEquals(t, p.Source("orders"))
	})
}
