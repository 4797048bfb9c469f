package testserver

import (
	"sync"
	"testing"
)

type sharedServer struct {
	once   sync.Once
	server *Server
	err    error
}

var shared = map[Flavor]*sharedServer{MySQL57: {}, MySQL80: {}, MySQL84: {}, MySQL96: {}, MariaDB: {}, MariaDB118: {}}

// Main runs a package's tests and then stops the shared servers. Call it from TestMain, which
// exits with the tests' result when it returns.
func Main(m *testing.M) {
	m.Run()
	stopSharedPostgres()
	for _, entry := range shared {
		if entry.server != nil {
			entry.server.destroy()
		}
	}
}

// Shared returns this process's one server of a flavor. Tests that change global settings, restart
// the server or remove its logs need Start instead.
func Shared(t testing.TB, f Flavor) *Server {
	t.Helper()
	entry := shared[f]
	entry.once.Do(func() { entry.server, entry.err = start(f, nil) })
	if entry.err != nil {
		t.Fatal(entry.err)
	}
	return entry.server
}
