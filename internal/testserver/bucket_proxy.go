package testserver

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// BucketProxy stands before a store, and spoils the requests for Parquet files as it is told.
type BucketProxy struct {
	Endpoint string
	// UploadsToCut and DownloadsToCut count those that are still to end in the middle.
	UploadsToCut, DownloadsToCut atomic.Int64
	// UploadStatus, unless it is 0, is the answer to every upload.
	UploadStatus atomic.Int64
}

// Proxy runs one until the test ends.
func (b *Bucket) Proxy(t testing.TB) *BucketProxy {
	t.Helper()
	behind, err := url.Parse(b.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	p, proxy := &BucketProxy{}, httputil.NewSingleHostReverseProxy(behind)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.FlushInterval = -1
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodGet && isParquet(r.Request) && p.DownloadsToCut.Add(-1) >= 0 {
			whole, err := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(whole[:len(whole)/2]))
			return err
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch isUpload := r.ContentLength > 0 && isParquet(r); {
		case isUpload && p.UploadStatus.Load() != 0:
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(int(p.UploadStatus.Load()))
			return
		case isUpload && p.UploadsToCut.Add(-1) >= 0:
			r.Body = io.NopCloser(io.LimitReader(r.Body, r.ContentLength/2))
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.Endpoint = server.URL
	return p
}

// isParquet also looks where Google's uploads have their name.
func isParquet(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, ".parquet") || strings.HasSuffix(r.URL.Query().Get("name"), ".parquet")
}
