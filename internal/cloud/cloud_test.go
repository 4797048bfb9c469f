package cloud_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mysql/internal/cloud"
	"tap-mysql/internal/store"
	"tap-mysql/internal/testserver"
)

func open(t *testing.T, url string, env ...string) *store.Store {
	t.Helper()
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	root, err := store.ParseRoot(url, "")
	check(t, err)
	client, err := cloud.Open(root)
	check(t, err)
	return store.InBucket(root, client)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertFails(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "gave up") {
			t.Fatalf("got %v, want a failure at the first attempt that says %q", err, part)
		}
	}
}

func TestStores(t *testing.T) {
	cases := map[string]func(*testing.T, *testserver.Bucket){
		"a large file that is cut both ways": testCutFile,
		"a busy store":                       testBusyStore,
		"names":                              testNames,
		"more files than a page":             testManyFiles,
		"refusals":                           testRefusals,
	}
	for _, scheme := range testserver.BucketSchemes() {
		bucket := testserver.StartBucket(t, scheme)
		for name, test := range cases {
			t.Run(scheme+"/"+name, func(t *testing.T) { test(t, bucket) })
		}
	}
}

func testCutFile(t *testing.T, bucket *testserver.Bucket) {
	proxy := bucket.Proxy(t)
	s := open(t, bucket.URL("cut"), bucket.Env(proxy.Endpoint)...)
	cloud.SendLargeFilesInParts(t)
	want := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)

	proxy.UploadsToCut.Store(1 << 30)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := s.Put(ctx, "a.parquet", want); err == nil {
		t.Fatal("an upload that was always cut succeeded")
	}
	if _, err := s.Get(t.Context(), "a.parquet"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("reading a file that was never whole gave %v", err)
	}

	proxy.UploadsToCut.Store(2)
	proxy.DownloadsToCut.Store(2)
	check(t, s.Put(t.Context(), "a.parquet", want))
	got, err := s.Get(t.Context(), "a.parquet")
	check(t, err)
	if !bytes.Equal(got, want) || proxy.UploadsToCut.Load() >= 0 || proxy.DownloadsToCut.Load() >= 0 {
		t.Fatalf("read %d bytes of %d, with %d and %d cuts to go", len(got), len(want), proxy.UploadsToCut.Load(), proxy.DownloadsToCut.Load())
	}
}

func testBusyStore(t *testing.T, bucket *testserver.Bucket) {
	proxy := bucket.Proxy(t)
	s := open(t, bucket.URL("busy"), bucket.Env(proxy.Endpoint)...)
	proxy.UploadStatus.Store(http.StatusServiceUnavailable)
	time.AfterFunc(200*time.Millisecond, func() { proxy.UploadStatus.Store(0) })
	check(t, s.Put(t.Context(), "a.parquet", []byte("rows")))
	if got, err := s.Get(t.Context(), "a.parquet"); string(got) != "rows" {
		t.Fatalf("read %q, %v", got, err)
	}
}

func testNames(t *testing.T, bucket *testserver.Bucket) {
	s := open(t, bucket.URL("names"), bucket.Env(bucket.Endpoint)...)
	check(t, open(t, bucket.URL("names2")).Put(t.Context(), "beside", []byte("x")))
	for _, name := range []string{"a b+c", "thé/名", "~5Fa/_b.json", "a&b=c;d'e", "a%20b"} {
		err := s.Put(t.Context(), name, []byte(name))
		if bucket.Scheme == "az" && strings.Contains(name, "%") {
			assertFails(t, err, "cannot hold that name", "choose a prefix without")
			continue
		}
		check(t, err)
		got, err := s.Get(t.Context(), name)
		check(t, err)
		listed, err := s.List(t.Context(), "")
		check(t, err)
		if want := (store.Object{Name: name, Size: int64(len(name))}); string(got) != name || len(listed) != 1 || listed[0] != want {
			t.Errorf("%q reads as %q, and is listed as %v", name, got, listed)
		}
		check(t, s.Remove(t.Context(), name))
		check(t, s.Remove(t.Context(), name))
	}
}

func testManyFiles(t *testing.T, bucket *testserver.Bucket) {
	const count = 1001
	s := open(t, bucket.URL("many"), bucket.Env(bucket.Endpoint)...)
	var group errgroup.Group
	group.SetLimit(4)
	for i := range count {
		group.Go(func() error { return s.Put(t.Context(), fmt.Sprint("folder/", i), []byte("x")) })
	}
	check(t, group.Wait())
	listed, err := s.List(t.Context(), "folder")
	check(t, err)
	names := map[string]bool{}
	for _, object := range listed {
		names[object.Name] = true
	}
	if len(listed) != count || len(names) != count {
		t.Fatalf("listed %d files under %d names, want %d", len(listed), len(names), count)
	}
}

func testRefusals(t *testing.T, bucket *testserver.Bucket) {
	env := bucket.Env(bucket.Endpoint)
	_, err := open(t, bucket.Scheme+"://absent/x", env...).List(t.Context(), "")
	assertFails(t, err, "404", " exists")
	switch bucket.Scheme {
	case "s3":
		assertFails(t, open(t, bucket.URL("x"), "AWS_SECRET_ACCESS_KEY=wrong").Put(t.Context(), "a", []byte("x")), "403 SignatureDoesNotMatch", "AWS_ACCESS_KEY_ID")
		assertFails(t, open(t, bucket.URL("x"), "AWS_ACCESS_KEY_ID=").Put(t.Context(), "a", []byte("x")), "no credentials", "AWS_ACCESS_KEY_ID")
	case "az":
		wrong := strings.Replace(env[0], "AccountKey=", "AccountKey=AAAA", 1)
		assertFails(t, open(t, bucket.URL("x"), wrong).Put(t.Context(), "a", []byte("x")), "403 Authorization", "its key")
	}
}

func TestBucketInAnotherRegionIsNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		http.Error(w, "<Error><Code>PermanentRedirect</Code></Error>", http.StatusMovedPermanently)
	}))
	defer server.Close()
	bucket := &testserver.Bucket{Scheme: "s3", Name: "bucket"}
	_, err := open(t, bucket.URL("x"), bucket.Env(server.URL)...).Get(t.Context(), "a")
	assertFails(t, err, `region is "eu-west-1"`, "AWS_REGION")
}

func TestAzureSignatureIsSentAndNeverPrinted(t *testing.T) {
	signatures := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if signatures <- r.URL.Query().Get("sig"); len(signatures) == 1 {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, r.URL.String(), http.StatusForbidden)
	}))
	defer server.Close()
	root := store.Root{Scheme: "az", Bucket: "bucket"}
	for name, value := range map[string]string{
		"CONNECTION_STRING": "", "KEY": "", "ACCOUNT_KEY": "", "ACCOUNT": "account", "SAS_TOKEN": "?sv=1&sig=secret",
		"IS_LOCAL_EMULATOR": "true", "PROTOCOL": "http", "DOMAIN": server.Listener.Addr().String(),
	} {
		t.Setenv("AZURE_STORAGE_"+name, value)
	}
	client, err := cloud.Open(root)
	check(t, err)
	for range 2 {
		if err := client.Delete(t.Context(), "a"); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want a failure without the signature", err)
		}
	}
	if sent := <-signatures; sent != "secret" {
		t.Errorf("the signature was sent as %q", sent)
	}
}
