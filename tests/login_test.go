package tests

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func killConnections(t *testing.T, p *harness.Pipeline, user string) {
	for _, row := range p.Server.Rows(t, "SELECT ID FROM information_schema.PROCESSLIST WHERE USER = '"+user+"'") {
		_, _ = p.Server.DB.ExecContext(t.Context(), "KILL "+row[0]) // It may have ended by itself.
	}
}

func TestPasswordChangesUnderFollow(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		user, store := p.Database, filepath.Join(t.TempDir(), "a secret")
		keep := func(password string) {
			if err := os.WriteFile(store, []byte(password+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		p.Exec("CREATE USER %[1]s IDENTIFIED BY 'rotating-1'; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s", user)
		keep("rotating-1")
		p.Config["user"], p.Config["password"] = user, nil
		p.Config["password_command"] = []string{"sh", "-xc", `test -z "$1" && cat "$0"`, store, ""}
		tap := startFollowing(p)
		change := func(password, item string) {
			p.Exec("ALTER USER %s IDENTIFIED BY '%s'", user, password)
			killConnections(t, p, user)
			p.Exec("DELETE FROM orders ORDER BY id LIMIT 1; UPDATE orders SET item = '%s' WHERE id = 10", item)
		}

		// The store is ahead of the server, then behind it, and then out of order.
		keep("rotating-2")
		change("rotating-2", "second")
		untilItem(tap, "second")
		change("rotating-3", "third")
		tap.AwaitLog("password_command prints the account's present password")
		_ = os.Remove(store)
		tap.AwaitLog("password_command (sh) failed (exit status 1)")
		keep("rotating-3")
		untilItem(tap, "third")

		run := stopFollowing(tap)
		p.AssertEqualsSource("orders")
		p.AssertNoWarnings("orders")
		if got := run.Counts("orders"); got.Activations != 1 || strings.Contains(run.Stderr+string(run.Stdout), "rotating-") {
			t.Errorf("sent %+v, or printed a password:\n%s", got, run.Stderr)
		}

		keep("rotating-4")
		p.TryRun().AssertFailed(1, "error 1045", "password_command")
	})
}

func TestLoginSettingsThatCannotWork(t *testing.T) {
	t.Parallel()
	for want, settings := range map[string]map[string]any{
		"remove one of them":                {"password_command": []string{"true"}},
		"without a shell":                   {"password": nil, "password_command": "cat /run/secrets/mysql"},
		"not a program that can be run":     {"password": nil, "password_command": []string{"/no/such/program"}},
		"makes its own passwords":           {"auth": "aws_iam"},
		"host names no region":              {"password": nil, "auth": "aws_iam"},
		"auth aws_iam asks for REQUIRED":    {"password": nil, "auth": "AWS-IAM", "ssl_mode": "DISABLED"},
		"must be one of password, aws_iam":  {"auth": "iam"},
		"whose tokens name a host and port": {"password": nil, "auth": "aws_iam", "socket": "/no/such/socket"},
	} {
		p := harness.Attach(t, testserver.Shared(t, testserver.MySQL84), "none")
		p.Config, p.Env = settings, withoutAWS()
		p.Command("check").AssertFailed(2, want)
	}
}

// withoutAWS hides the machine's own AWS settings, and keeps the SDK from looking for more.
func withoutAWS(more ...string) []string {
	env := []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			env = append([]string{name + "="}, env...)
		}
	}
	return append(env, more...)
}

const awsKeyID, awsSecret, awsSession = "AKIDEXAMPLE", "an/example+secret", "an/example+session=="

// isSignedToken follows AWS's Signature Version 4, with no code of the SDK.
func isSignedToken(token, endpoint, region, user string) bool {
	text, found := strings.CutPrefix(token, endpoint)
	query, err := url.ParseQuery(strings.TrimLeft(text, "/?"))
	at, _ := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	if !found || err != nil || time.Since(at).Abs() > 15*time.Minute {
		return false
	}
	scope := []string{at.Format("20060102"), region, "rds-db", "aws4_request"}
	want := url.Values{
		"Action": {"connect"}, "DBUser": {user}, "X-Amz-Algorithm": {"AWS4-HMAC-SHA256"}, "X-Amz-Date": {query.Get("X-Amz-Date")},
		"X-Amz-Credential": {awsKeyID + "/" + strings.Join(scope, "/")}, "X-Amz-Expires": {"900"},
		"X-Amz-Security-Token": {awsSession}, "X-Amz-SignedHeaders": {"host"},
	}
	request := fmt.Sprintf("GET\n/\n%s\nhost:%s\n\nhost\n%x", want.Encode(), endpoint, sha256.Sum256(nil))
	signed := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", query.Get("X-Amz-Date"), strings.Join(scope, "/"), sha256.Sum256([]byte(request)))
	key := []byte("AWS4" + awsSecret)
	for _, part := range append(scope, signed) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	want.Set("X-Amz-Signature", fmt.Sprintf("%x", key))
	return query.Encode() == want.Encode()
}

func TestIAMTokenIsSignedForEachConnection(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	const host = "shop.c1abc.eu-west-1.rds.amazonaws.com"
	var endpoint, first, last atomic.Value
	port := testserver.Imitation{Admit: func(user, token string) bool {
		first.CompareAndSwap(nil, token)
		last.Store(token)
		return isSignedToken(token, endpoint.Load().(string), "eu-west-1", user)
	}}.Listen(t, p.Server)
	proxy := testserver.NewProxy(t, &testserver.Server{Port: port})
	endpoint.Store(fmt.Sprint(host, ":", proxy.Port))
	// The name is only signed: every connection goes to host, on loopback.
	p.Config = map[string]any{"port": proxy.Port, "user": "tap@shop", "password": nil, "auth": "aws_iam", "internal_hostname": host}
	credentials := []string{"AWS_ACCESS_KEY_ID=" + awsKeyID, "AWS_SECRET_ACCESS_KEY=" + awsSecret, "AWS_SESSION_TOKEN=" + awsSession}
	p.Env = withoutAWS(append(credentials, "AWS_REGION=us-east-2")...)

	tap := startFollowing(p)
	awaitNextSecond(p)
	proxy.Cut()
	p.Exec("UPDATE orders SET item = 'later' WHERE id = 1")
	untilItem(tap, "later")
	run := stopFollowing(tap)
	p.AssertEqualsSource("orders")
	if first.Load() == last.Load() {
		t.Error("the last connection used the first one's token")
	}

	p.Config["internal_hostname"] = nil
	refused := p.Command("check")
	refused.AssertFailed(1, "error 1045", "the token was for 127.0.0.1:", "in us-east-2", "rds-db:connect")
	p.Env = withoutAWS("AWS_REGION=eu-west-1")
	p.Command("check").AssertFailed(1, "no AWS credentials", "AWS_PROFILE")
	p.Env = append(p.Env, "AWS_CONFIG_FILE="+harness.WriteFile(t, "config", "[default]\ncredential_process = echo "+awsSecret))
	garbled := p.Command("check")
	garbled.AssertFailed(1, "credential_process gave no credentials")
	if log := run.Stderr + refused.Stderr + garbled.Stderr; strings.Contains(log, "X-Amz") || strings.Contains(log, "example+") {
		t.Errorf("a secret was logged:\n%s", log)
	}
}
