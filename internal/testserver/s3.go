package testserver

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// S3 is a running SeaweedFS with one bucket.
type S3 struct {
	Endpoint, Bucket string
	// Env logs a program in, and keeps it from looking anywhere else for credentials.
	Env []string
}

// StartS3 runs a private store until the test ends.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	program, dir := filepath.Join(Tool(t, "seaweedfs"), "weed"), t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "%s", "credentials": [{"accessKey": "%[1]s", "secretKey": "%s"}],
		"actions": ["Admin", "Read", "Write", "List"]}]}`, user, password)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "server", "-dir", dir, "-ip", loopback, "-ip.bind", loopback, "-master.telemetry=false", "-master.raftHashicorp",
		"-master.volumeSizeLimitMB", "256", "-volume.max", "20", "-volume.minFreeSpace", "0", "-filer", "-filer.localSocket", "filer.sock",
		"-s3", "-s3.config", "s3.json", "-s3.localSocket", "s3.sock", "-s3.port.iceberg", "0")
	ports := map[string]int{}
	for _, flag := range []string{"master.port", "volume.port", "filer.port", "s3.port"} {
		for _, flag := range []string{flag, flag + ".grpc"} {
			port, err := FreePort()
			if err != nil {
				t.Fatal(err)
			}
			ports[flag], cmd.Args = port, append(cmd.Args, fmt.Sprintf("-%s=%d", flag, port))
		}
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	process, err := Spawn(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	s := &S3{Endpoint: "http://" + address(ports["s3.port"]), Bucket: "bucket", Env: []string{
		"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + password, "AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_REGION=us-east-1",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}}
	// A bucket is a folder of the filer, which a first file makes.
	for deadline := time.Now().Add(3 * time.Minute); status(http.MethodGet, s.Endpoint) == 0 ||
		status(http.MethodPut, "http://"+address(ports["filer.port"])+"/buckets/"+s.Bucket+"/ready")/100 != 2; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("SeaweedFS does not answer; its log:\n%s", text)
		}
	}
	return s
}

// status gives 0 for no answer.
func status(method, url string) int {
	request, err := http.NewRequest(method, url, strings.NewReader("ready"))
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
