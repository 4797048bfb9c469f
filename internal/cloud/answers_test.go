package cloud_test

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"tap-mysql/internal/cloud"
	"tap-mysql/internal/store"
	"tap-mysql/internal/testserver"
)

// mock gives the endpoint of a server that reads each request whole before it answers.
func mock(t *testing.T, answer http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func openAt(t *testing.T, scheme, endpoint string, env ...string) *store.Store {
	t.Helper()
	bucket := &testserver.Bucket{Scheme: scheme, Name: "bucket"}
	return open(t, bucket.URL("x"), append(bucket.Env(endpoint), env...)...)
}

// inParts is the least that the SDK sends as a multipart upload.
var inParts = make([]byte, 16<<20)

func TestServerThatIsNoStoreIsNotBelieved(t *testing.T) {
	cloud.SendLargeFilesInParts(t)
	for _, page := range []struct{ kind, tag, text string }{
		{"text/html", `"1"`, "<html><body>Log in</body></html>"}, {"application/json", "", "{}"}, {"text/plain", "", ""},
	} {
		endpoint := mock(t, func(w http.ResponseWriter, _ *http.Request) {
			if w.Header().Set("Content-Type", page.kind); page.tag != "" {
				w.Header().Set("ETag", page.tag)
			}
			_, _ = io.WriteString(w, page.text)
		})
		for _, scheme := range []string{"s3", "az", "gs"} {
			t.Run(scheme+"/"+page.kind, func(t *testing.T) {
				s := openAt(t, scheme, endpoint)
				_, getErr := s.Get(t.Context(), "a")
				_, listErr := s.List(t.Context(), "")
				for _, err := range []error{getErr, listErr, s.Put(t.Context(), "a", []byte("x")), s.Put(t.Context(), "a", inParts)} {
					assertFails(t, err, "not as an object store does")
				}
			})
		}
	}
}

func TestOnlyTheStoreSaysThatAFileIsAbsent(t *testing.T) {
	for _, c := range []struct{ scheme, code, text string }{
		{"s3", "", "<Error><Code>NoSuchBucket</Code></Error>"}, {"s3", "", "default backend - 404"},
		{"az", "ContainerNotFound", ""}, {"az", "", "default backend - 404"}, {"gs", "", "The specified bucket does not exist."},
	} {
		_, err := openAt(t, c.scheme, mock(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Ms-Error-Code", c.code)
			http.Error(w, c.text, http.StatusNotFound)
		})).Get(t.Context(), "a")
		if assertFails(t, err, "404", " exists"); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v is taken for a missing file", c)
		}
	}
}

func TestListingWithNoWayToItsRestFails(t *testing.T) {
	_, err := openAt(t, "s3", mock(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>x/a</Key></Contents></ListBucketResult>")
	})).List(t.Context(), "")
	assertFails(t, err, "a part of a listing")
}

func TestUploadInPartsIsSentAgainUntilItIsComplete(t *testing.T) {
	cloud.SendLargeFilesInParts(t)
	var completions, aborts atomic.Int64
	s := openAt(t, "s3", mock(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("uploads"):
			_, _ = io.WriteString(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPut:
			w.Header().Set("ETag", `"1"`)
		case r.Method == http.MethodDelete:
			aborts.Add(1)
		case completions.Add(1) == 1:
			_, _ = io.WriteString(w, "<Error><Code>InternalError</Code></Error>")
		case completions.Load() == 2:
			panic(http.ErrAbortHandler)
		default:
			_, _ = io.WriteString(w, "<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>")
		}
	}))
	if check(t, s.Put(t.Context(), "a", inParts)); completions.Load() != 3 || aborts.Load() != 2 {
		t.Errorf("%d completions and %d aborts, want 3 and 2", completions.Load(), aborts.Load())
	}
}

func TestLargeFileIsNotHeldInMemory(t *testing.T) {
	s := openAt(t, "s3", mock(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("ETag", `"1"`) }))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	check(t, s.Put(t.Context(), "a", inParts))
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > uint64(len(inParts)/2) {
		t.Errorf("the upload allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestCredentialsThatExpireAreRenewed(t *testing.T) {
	var asked atomic.Int64
	issuer := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 2 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintf(w, `{"AccessKeyId": "a", "SecretAccessKey": "b", "Token": "%d", "Expiration": "2200-01-01T00:00:00Z"}`, asked.Load())
	})
	endpoint := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"1"`); r.Header.Get("X-Amz-Security-Token") == "1" {
			http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
		}
	})
	assertFails(t, openAt(t, "s3", endpoint, "AWS_SESSION_TOKEN=1").Put(t.Context(), "a", []byte("x")), "400 ExpiredToken")
	s := openAt(t, "s3", endpoint, "AWS_ACCESS_KEY_ID=", "AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_CONTAINER_CREDENTIALS_FULL_URI="+issuer)
	if check(t, s.Put(t.Context(), "a", []byte("x"))); asked.Load() != 3 {
		t.Errorf("credentials were asked for %d times, want 3", asked.Load())
	}
}

func TestEndpoints(t *testing.T) {
	var path atomic.Value
	endpoint := mock(t, func(w http.ResponseWriter, r *http.Request) {
		path.Store(r.URL.Path)
		w.Header().Set("ETag", `"1"`)
	})
	for end, want := range map[string]string{"/": "/bucket/x/a", "\n": "/bucket/x/a", "/storage/s3/": "/storage/s3/bucket/x/a"} {
		if check(t, openAt(t, "s3", endpoint+end).Put(t.Context(), "a", []byte("x"))); path.Load() != want {
			t.Errorf("with %q the file goes to %s", end, path.Load())
		}
	}
	for _, ofBucket := range []string{endpoint + "/bucket/", "https://bucket.s3.invalid"} {
		_, err := cloud.Open(store.Root{Scheme: "s3", Bucket: "bucket", Endpoint: ofBucket})
		assertFails(t, err, "has the bucket's name")
	}
	assertFails(t, openAt(t, "s3", strings.Replace(endpoint, "http", "https", 1)).Put(t.Context(), "a", []byte("x")), "write it with http://")

	private := httptest.NewUnstartedServer(http.NotFoundHandler())
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	assertFails(t, openAt(t, "s3", private.URL).Put(t.Context(), "a", []byte("x")), "unknown authority", "AWS_CA_BUNDLE")
	bundle := filepath.Join(t.TempDir(), "authority.pem")
	check(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}), 0o600))
	assertFails(t, openAt(t, "s3", private.URL, "AWS_CA_BUNDLE="+bundle).Put(t.Context(), "a", []byte("x")), "answered 404")
}

func TestConnectionStringsAsTheyArePasted(t *testing.T) {
	var got atomic.Value
	endpoint := mock(t, func(w http.ResponseWriter, r *http.Request) {
		login, _, _ := strings.Cut(r.Header.Get("Authorization"), ":")
		got.Store(r.URL.Path + " " + cmp.Or(login, r.URL.Query().Get("sig")))
		w.Header().Set("X-Ms-Request-Id", "1")
		w.WriteHeader(http.StatusCreated)
	})
	// No text has an account without an exact BlobEndpoint, so none can lead to Azure.
	for text, want := range map[string]string{
		"BlobEndpoint=URL; AccountName = me ;;accountkey=AAAA;\r\n": "SharedKey me",
		"BlobEndpoint=URL\r\nAccountName=me\r\nAccountKey=AAAA":     "SharedKey me",
		`"BlobEndpoint=URL/;SharedAccessSignature=?sig=s&sv=1"`:     "s",
	} {
		s := open(t, "az://bucket", "AZURE_STORAGE_CONNECTION_STRING="+strings.Replace(text, "URL", endpoint, 1))
		if check(t, s.Put(t.Context(), "a", []byte("x"))); got.Load() != "/bucket/a "+want {
			t.Errorf("%q gives %q", text, got.Load())
		}
	}
}

func TestEndpointOfAProfileIsUsed(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(config, []byte("[default]\nendpoint_url = http://127.0.0.1/bucket\n"), 0o600))
	openAt(t, "s3", "http://127.0.0.1") // It sets the other variables.
	t.Setenv("AWS_CONFIG_FILE", config)
	check(t, os.Unsetenv("AWS_ENDPOINT_URL"))
	// The refusal shows that it was read, with no request that could go astray.
	_, err := cloud.Open(store.Root{Scheme: "s3", Bucket: "bucket"})
	assertFails(t, err, "has the bucket's name")
}
