package tests

import "testing"

func TestFollowSeesWritesThroughATriggerMadeMeanwhile(t *testing.T) {
	t.Parallel()
	const writeAsText = "SET binlog_format = STATEMENT; INSERT INTO feed VALUES (1)"
	p := onMySQL84(t)
	p.Exec("CREATE TABLE feed (n INT)")
	p.Config["select"] = []string{p.Stream("orders")}
	process := startFollowing(p)
	p.Exec(writeAsText)
	p.Exec("UPDATE orders SET item = 'plain' WHERE id = 1")
	untilItem(process, "plain")

	p.Exec("CREATE TRIGGER relay AFTER INSERT ON feed FOR EACH ROW UPDATE orders SET item = 'triggered' WHERE id = 2")
	p.Exec(writeAsText)
	p.Exec("UPDATE orders SET item = 'last' WHERE id = 3")
	untilItem(process, "last")
	stopFollowing(process)
	p.Run()
	p.AssertEqualsSource("orders")
}
