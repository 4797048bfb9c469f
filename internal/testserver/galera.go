package testserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
)

// StartGalera runs a MariaDB Galera cluster until the test ends, with one node for each list of flags. A read on
// any node sees all that was committed on the others.
func StartGalera(t testing.TB, nodeFlags ...[]string) []*Server {
	t.Helper()
	c := cluster{name: uuid.NewString()[:8], provider: filepath.Join(Tool(t, "galera"), "..", "libgalera_smm.so")}
	var nodes []*Server
	for _, flags := range nodeFlags {
		node, err := newServer(MariaDB)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(node.destroy)
		if err := c.join(node, flags); err != nil {
			t.Fatal(err)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.awaitSynced(t)
	}
	return nodes
}

const nobody = 65534

type cluster struct {
	name, provider string
	// member is the address of a running node, or "" before the first.
	member string
}

// join starts a node, which gets its data from a member by rsync, as in a real cluster.
func (c *cluster) join(node *Server, flags []string) error {
	groupPort, groupErr := FreePort()
	catchUpPort, catchUpErr := FreePort()
	copyPort, copyErr := FreePort()
	if err := errors.Join(groupErr, catchUpErr, copyErr); err != nil {
		return err
	}
	group := address(groupPort)
	node.flags = append([]string{
		"--wsrep-on", "--wsrep-provider=" + c.provider, "--wsrep-cluster-name=" + c.name,
		"--wsrep-cluster-address=gcomm://" + c.member, "--wsrep-node-address=" + group,
		fmt.Sprintf("--wsrep-provider-options=gcache.size=4M;gmcast.listen_addr=tcp://%s;ist.recv_addr=%s;ist.recv_bind=%[2]s", group, address(catchUpPort)),
		"--wsrep-sst-receive-address=" + address(copyPort), "--wsrep-sync-wait=7", "--innodb-autoinc-lock-mode=2",
	}, flags...)
	isFirst := c.member == ""
	if c.member = group; isFirst {
		return node.boot()
	}
	if err := errors.Join(os.Mkdir(node.Dir, 0o700), node.open()); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		// Started by root, rsync writes as nobody.
		if err := errors.Join(os.Chmod(node.scratch, 0o711), os.Chown(node.Dir, nobody, nobody)); err != nil {
			return err
		}
	}
	return node.launch(nil)
}

func (s *Server) awaitSynced(t testing.TB) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if rows, err := s.textRows("SHOW STATUS LIKE 'wsrep_local_state_comment'"); err == nil && rows[0][1] == "Synced" {
			return
		}
	}
	t.Fatal(s.withLog("does not join its cluster"))
}
