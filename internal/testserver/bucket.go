package testserver

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// Bucket is the one bucket of a running object store.
type Bucket struct {
	Scheme, Name, Endpoint string
}

// BucketSchemes gives the stores to test with. The emulators of Azure and Google take minutes to install, so they are asked for.
func BucketSchemes() []string {
	if os.Getenv("TAP_ALL_STORES") != "" {
		return []string{"s3", "az", "gs"}
	}
	return []string{"s3"}
}

// StartBucket runs a private store until the test ends: SeaweedFS for s3, Azurite for az, and fake-gcs-server for gs.
func StartBucket(t testing.TB, scheme string) *Bucket {
	t.Helper()
	port := freePort(t)
	b := &Bucket{Scheme: scheme, Name: "bucket", Endpoint: "http://" + address(port)}
	map[string]func(testing.TB, int){"s3": b.startSeaweedFS, "az": b.startAzurite, "gs": b.startFakeGCS}[scheme](t, port)
	return b
}

// URL gives the address of a prefix.
func (b *Bucket) URL(prefix string) string { return b.Scheme + "://" + b.Name + "/" + prefix }

// Env logs a program in at an endpoint, which may be a proxy's, and keeps it from looking anywhere else for credentials.
func (b *Bucket) Env(endpoint string) []string {
	return map[string][]string{
		"s3": {
			"AWS_ENDPOINT_URL=" + endpoint, "AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + password, "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
			"AWS_REGION=us-east-1", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
		},
		"az": {"AZURE_STORAGE_CONNECTION_STRING=" + azureLogin(endpoint)},
		"gs": {"STORAGE_EMULATOR_HOST=" + endpoint},
	}[b.Scheme]
}

const azureAccount = "account"

var azureKey = base64.StdEncoding.EncodeToString([]byte(password))

func azureLogin(endpoint string) string {
	return fmt.Sprintf("AccountName=%s;AccountKey=%s;BlobEndpoint=%s/%[1]s", azureAccount, azureKey, endpoint)
}

func (b *Bucket) startSeaweedFS(t testing.TB, port int) {
	t.Helper()
	identities, filer := filepath.Join(t.TempDir(), "s3.json"), freePort(t)
	text := fmt.Sprintf(`{"identities": [{"name": "%s", "credentials": [{"accessKey": "%[1]s", "secretKey": "%s"}],
		"actions": ["Admin", "Read", "Write", "List"]}]}`, user, password)
	if err := os.WriteFile(identities, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(filepath.Join(Tool(t, "seaweedfs"), "weed"), "-logtostderr", "server", "-dir", ".", "-ip", loopback, "-ip.bind", loopback,
		"-master.telemetry=false", "-master.raftHashicorp", "-master.volumeSizeLimitMB", "256", "-volume.max", "20", "-volume.minFreeSpace", "0",
		"-filer", "-filer.port", strconv.Itoa(filer), "-filer.localSocket", "filer.sock",
		"-s3", "-s3.port", strconv.Itoa(port), "-s3.config", identities, "-s3.localSocket", "s3.sock", "-s3.port.iceberg", "0")
	for _, flag := range []string{"master.port", "volume.port", "master.port.grpc", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc"} {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s=%d", flag, freePort(t)))
	}
	// A bucket is a folder of the filer, which a first file makes.
	serve(t, cmd, func() bool {
		return status(http.MethodGet, b.Endpoint, "") != 0 && status(http.MethodPut, "http://"+address(filer)+"/buckets/"+b.Name+"/ready", "ready")/100 == 2
	})
}

func (b *Bucket) startAzurite(t testing.TB, port int) {
	t.Helper()
	bin := Tool(t, "azurite")
	cmd := exec.Command(filepath.Join(bin, "node"), filepath.Join(bin, "azurite-blob"), "--blobHost", loopback, "--blobPort", strconv.Itoa(port),
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+azureAccount+":"+azureKey)
	client, err := container.NewClientFromConnectionString(azureLogin(b.Endpoint), b.Name, nil)
	if err != nil {
		t.Fatal(err)
	}
	serve(t, cmd, func() bool { return status(http.MethodGet, b.Endpoint, "") != 0 })
	if _, err := client.Create(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
}

func (b *Bucket) startFakeGCS(t testing.TB, port int) {
	t.Helper()
	cmd := exec.Command(filepath.Join(Tool(t, "fake-gcs-server"), "fake-gcs-server"), "-scheme", "http", "-host", loopback, "-port", strconv.Itoa(port),
		"-backend", "memory", "-external-url", b.Endpoint)
	serve(t, cmd, func() bool {
		return status(http.MethodPost, b.Endpoint+"/storage/v1/b", `{"name": "`+b.Name+`"}`) == http.StatusOK
	})
}

func freePort(t testing.TB) int {
	t.Helper()
	port, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}

// serve runs a program in a folder of its own until the test ends, and waits for it to be ready.
func serve(t testing.TB, cmd *exec.Cmd, isReady func() bool) {
	t.Helper()
	cmd.Dir = t.TempDir()
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	process, err := Spawn(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	for deadline := time.Now().Add(3 * time.Minute); !isReady(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("%s does not answer; its log:\n%s", cmd, text)
		}
	}
}

// status gives 0 for no answer.
func status(method, url, body string) int {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
