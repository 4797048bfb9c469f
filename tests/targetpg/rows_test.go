package targetpg

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"tap-mysql/tests/harness"
)

func TestLastChangeOfAKeyWins(t *testing.T) {
	t.Parallel()
	for _, hard := range []bool{false, true} {
		w := newWarehouse(t)
		w.Config["hard_delete"] = hard
		w.load(schema("v", text), record(`"id":1,"v":"a"`), record(`"id":2,"v":"b"`), record(`"id":3,"v":"c"`), record(`"id":4,`+deleted))
		w.load(schema("v", text), record(`"id":1,`+deleted), record(`"id":1,"v":"back"`), record(`"id":2,"v":"x"`), record(`"id":2,`+deleted),
			record(`"v":"first","id":3`), record(`"id":3`), record(`"id":4,"v":"new"`))
		w.assertLive("id, v", "1|back", "3|", "4|new")
		w.assert("SELECT id, _sdc_deleted_at FROM loaded.t WHERE _sdc_deleted_at IS NOT NULL", map[bool][]string{false: {"2|2024-05-06 07:08:09+00"}}[hard]...)
	}
}

// Long runs of new keys go by COPY and the rest are merged, so this crosses between the two many times.
func TestRandomChangesEndAsInAMap(t *testing.T) {
	t.Parallel()
	for seed, hard := range []bool{false, true} {
		w, random := newWarehouse(t), rand.New(rand.NewPCG(uint64(seed), 0))
		w.Config["hard_delete"] = hard
		model, next := map[int]int{}, 0
		lines := []string{schemaOf(stream, "a,b", "a", text, "b", integer, "v", integer, "pad", text)}
		pad := strings.Repeat("p", 1500)
		for run := range 12 {
			for range 2000 {
				id, v := next, random.IntN(1e6)
				if run%6 == 5 && random.IntN(50) == 0 || run%12 == 7 {
					id = random.IntN(next)
				} else {
					next++
				}
				fields := fmt.Sprintf(`"a":"%d","b":%d,"v":%d,"pad":"%s"`, id%7, id/7-100, v, pad)
				if model[id] = v; run%12 == 7 && random.IntN(3) == 0 {
					fields += "," + deleted
					delete(model, id)
				}
				lines = append(lines, record(fields))
			}
		}
		w.load(lines...)
		var sum int
		for id, v := range model {
			sum += (id + 1) * v
		}
		w.assert("SELECT count(*), sum((a::int + (b + 100) * 7 + 1) * v) FROM loaded.t WHERE _sdc_deleted_at IS NULL", fmt.Sprint(len(model), "|", sum))
	}
}

func TestKeysThatAreSpelledDifferentlyAreOneRow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][3]string{
		"numeric":   {number, "1.0", "1.00"},
		"double":    {typed(number, "double"), "0", "-0.0"},
		"timestamp": {instant, `"2024-01-01T01:00:00+01:00"`, `"2024-01-01T00:00:00Z"`},
		"text":      {text, `"é"`, `"\u00e9"`},
		"jsonb":     {document, `{"a":1,"b":2}`, `{"b":2.0, "a":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.Config["hard_delete"] = true
			declare := schemaOf(stream, "k", "k", c[0], "v", integer)
			w.load(declare, record(`"v":1,"k":`+c[1]), record(`"v":2,"k":`+c[2]))
			w.assertLive("v", "2")
			w.load(declare, record(`"v":3,"k":`+c[1]), record(deleted+`,"k":`+c[2]))
			w.assertLive("v")
		})
	}
}

func TestKeysThatLookAlikeAreTwoRows(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(schemaOf(stream, "a,b", "a", text, "b", text), record(`"a":"a,b","b":"c"`), record(`"a":"a","b":"b,c"`),
		record(`"a":"","b":"x"`), record(`"a":"x","b":""`), record(`"a":"X","b":""`), record(`"a":"x ","b":""`))
	w.assert("SELECT count(*) FROM loaded.t", "6")
}

func TestActivateVersionRetiresOlderAndUnversionedRows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setting string
		value   bool
		live    []string
		total   string
	}{
		{"hard_delete", false, []string{"3", "4", "5"}, "5"},
		{"hard_delete", true, []string{"3", "4", "5"}, "3"},
		{"add_record_metadata", false, []string{"3", "4", "5"}, "5"},
		{"activate_version", false, []string{"1", "2", "3", "4", "5"}, "5"},
		{"process_activate_version_messages", false, []string{"1", "2", "3", "4", "5"}, "5"},
	} {
		w := newWarehouse(t)
		w.Config[c.setting] = c.value
		// A row that is still unloaded when the activation comes is retired too, and one that follows it is not.
		w.load(schema(), record(`"id":1`), recordOf(stream, 1, `"id":2`), recordOf(stream, 2, `"id":3`), recordOf(stream, 3, `"id":4`),
			activate(2), recordOf(stream, 1, `"id":5`))
		w.assertLive("id", c.live...)
		w.assert("SELECT count(*) FROM loaded.t", c.total)
	}
	w := newWarehouse(t)
	w.load(schema(), recordOf(stream, 5, `"id":1`), activate(5), recordOf(stream, 4, `"id":2`), activate(5))
	w.assertLive("id", "1")
	w.load(schema(), activate(6))
	w.assertLive("id")
}

func TestStreamWithoutAKeyIsAppended(t *testing.T) {
	t.Parallel()
	w, declare := newWarehouse(t), schemaOf(stream, "", "v", text)
	w.load(declare, recordOf(stream, 1, `"v":"a"`), recordOf(stream, 1, `"v":"a"`))
	w.load(declare, recordOf(stream, 1, `"v":"a"`))
	w.assertLive("v", "a", "a", "a")
	w.load(declare, recordOf(stream, 2, `"v":"b"`), activate(2))
	w.assertLive("v", "b")
}

func TestChangeOfKey(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	keyed := func(key string, more ...string) string {
		return schemaOf(stream, key, append([]string{"a", integer, "b", integer}, more...)...)
	}
	w.load(keyed("a,b"), record(`"a":1,"b":1`), record(`"a":1,"b":2,`+deleted), record(`"a":2,"b":1`))

	w.load(keyed("a"), record(`"a":2,"b":9`)).AssertLogged("changes from (a, b) to (a)", "1 rows of loaded.t shared the new key")
	w.assert("SELECT a, b FROM loaded.t ORDER BY a", "1|1", "2|9")
	w.assert("SELECT name, record->>'a', record->>'b' FROM loaded._target_pg_displaced", "t|1|2")

	w.load(keyed("id", "id", integer), recordOf(stream, 2, `"id":7,"a":1`), recordOf(stream, 2, `"id":8`))
	w.assertLive("id, a", "7|1", "8|", "|1", "|2")
	w.load(keyed("id", "id", integer), recordOf(stream, 2, `"id":7,"a":5`), activate(2))
	w.assertLive("id, a", "7|5", "8|")

	w.load(keyed("", "id", integer), record(`"id":7`))
	w.assertLive("id", "7", "7", "8")
}

func TestRecordMetadata(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(schema(), `{"record":{"id":1},"time_extracted":"2024-01-02T03:04:05.123456789Z","version":7,"stream":"shop-t","type":"RECORD"}`+"\n")
	w.assert(`SELECT _sdc_extracted_at, _sdc_table_version, _sdc_received_at = _sdc_batched_at, now() - _sdc_batched_at < '1 hour',
		abs(extract(epoch FROM _sdc_batched_at) - _sdc_sequence / 1000) < 2, _sdc_sync_started_at <= _sdc_sequence FROM loaded.t`,
		"2024-01-02 03:04:05.123456+00|7|t|t|t|t")

	w = newWarehouse(t)
	w.Config["add_record_metadata"] = false
	w.load(schema(), record(`"id":1`))
	w.assert("SELECT * FROM loaded.t", "1||")
}

func TestFieldThatTheSchemaLacksIsReportedOnce(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	if log := w.load(schema(), records(1, 3, 0, `"extra":1,"empty":null`)).Stderr; strings.Count(log, "WARNING") != 1 || !strings.Contains(log, `"extra" is not in the SCHEMA`) {
		t.Errorf("want one warning, of extra:\n%s", log)
	}
}

func batchOf(locations ...string) string {
	return fmt.Sprintf(`{"type":"BATCH","stream":%q,"encoding":{"format":"jsonl"},"manifest":["%s"]}`+"\n", stream, strings.Join(locations, `","`))
}

func gzipped(text string) []byte {
	var data bytes.Buffer
	zip := gzip.NewWriter(&data)
	_, _ = zip.Write([]byte(text))
	_ = zip.Close()
	return data.Bytes()
}

func TestBatchFilesLoadInTheirPlace(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	zipped := harness.WriteFile(t, "a b.json.gz", gzipped(`{"id":1,"v":"file","_sdc_table_version":5}`+"\n"+`{"id":2,"v":"file","_sdc_table_version":5}`+"\n"))
	plain := harness.WriteFile(t, "100%41.json", `{"id":3,"v":"unversioned"}`+"\r\n\r\n"+`{"id":4,"_sdc_table_version":4}`)
	w.load(schema("v", text), record(`"id":1,"v":"before"`), batchOf("file://"+strings.ReplaceAll(zipped, " ", "%20"), "file://"+plain),
		recordOf(stream, 5, `"id":2,"v":"after"`), activate(5))
	w.assertLive("id, v, _sdc_table_version", "1|file|5", "2|after|5")
	w.assert("SELECT count(*) FROM loaded.t", "4")
}

func TestBadBatches(t *testing.T) {
	t.Parallel()
	w, whole := newWarehouse(t), gzipped(strings.Repeat(`{"id":1}`+"\n", 1000))
	for phrase, message := range map[string]string{
		"no such file":    batchOf("file://" + filepath.Join(t.TempDir(), "gone.json")),
		"only local":      batchOf("s3://bucket/a.json"),
		"only jsonl":      strings.Replace(batchOf("a.parquet"), "jsonl", "parquet", 1),
		"unexpected EOF":  batchOf(harness.WriteFile(t, "cut.json.gz", whole[:len(whole)-4])),
		"line 2 of":       batchOf(harness.WriteFile(t, "torn.json", `{"id":1}`+"\n"+`{"id":`)),
		"has no manifest": `{"type":"BATCH","stream":"shop-t","encoding":{"format":"jsonl"}}` + "\n",
	} {
		result := w.try(schema(), message, state(1))
		if result.AssertFailed(1, "line 2, stream shop-t", phrase); len(result.Stdout) > 0 {
			t.Errorf("%s: the state was printed", phrase)
		}
	}
}

func TestInputAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	clean := schema("v", text) + record(`"id":1,"v":"é😀"`) + state(1)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(clean, "\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, input := range []string{"\ufeff" + clean, "\n" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.TrimSpace(clean), string(wide)} {
		w := newWarehouse(t)
		result := harness.Execute(t, w.Cmd("--input", harness.WriteFile(t, "messages.jsonl", input)))
		result.AssertSucceeded()
		w.assertLive("id, v", "1|é😀")
		if string(result.Stdout) != `{"n":1}`+"\n" {
			t.Errorf("printed %q", result.Stdout)
		}
	}
}

func TestManyStreams(t *testing.T) {
	t.Parallel()
	const streams = 60
	w := newWarehouse(t)
	var lines, counts []string
	for i := range streams {
		lines = append(lines, schemaOf(fmt.Sprint("shop-t", i), "id", "id", integer))
		counts = append(counts, fmt.Sprintf("(SELECT sum(id) FROM loaded.t%d)", i))
	}
	for id := range 50 * streams {
		lines = append(lines, recordOf(fmt.Sprint("shop-t", id%streams), 1, fmt.Sprint(`"id":`, id)), state(id+1))
	}
	result := w.load(lines...)
	result.AssertLogged("loaded 3000 records into 60 tables", `"metric":"record_count","value":50`)
	if last := lastState(t, result.Stdout); last != 50*streams {
		t.Errorf("the last state is %d", last)
	}
	w.assert("SELECT "+strings.Join(counts, " + "), fmt.Sprint(3000*2999/2))
}

func TestMemoryIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/status"); err != nil || os.Getenv("TAP_TEST_RACE") != "" {
		t.Skip("it reads a process's peak from /proc, in a build without the race detector")
	}
	const limitMB = 150
	var many []string
	for i := range 1000 {
		many = append(many, fmt.Sprint("c", i), integer)
	}
	for name, c := range map[string]struct {
		streams, records int
		properties       []string
		fields           string
	}{
		"large rows":        {8, 200, []string{"v", text}, `,"v":"` + strings.Repeat("x", 1<<20) + `"`},
		"many streams":      {100, 5000, []string{"v", text}, `,"v":"` + strings.Repeat("x", 40_000) + `"`},
		"rows that inflate": {1, 40_000, many, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.exec("ALTER DATABASE " + w.pg.Database + " SET default_toast_compression = lz4") // It is the quicker.
			w.Config["flush_interval_seconds"] = 3600
			l := w.Start()
			for i := range c.streams {
				l.Send(schemaOf(fmt.Sprint("shop-t", i), "", append([]string{"id", integer}, c.properties...)...))
			}
			for id := range c.records {
				l.Send(recordOf(fmt.Sprint("shop-t", id%c.streams), 0, fmt.Sprint(`"id":`, id, c.fields)))
			}
			for i := range c.streams {
				l.Send(schemaOf(fmt.Sprint("shop-t", i), "", "id", integer)) // This closes the stream's batch.
			}
			awaitState(l, 1)
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", l.Pid()))
			must(t, err)
			var peakKB int
			_, err = fmt.Sscan(string(status[bytes.Index(status, []byte("VmHWM:"))+len("VmHWM:"):]), &peakKB)
			must(t, err)
			if t.Logf("peak: %d MB", peakKB>>10); peakKB>>10 > limitMB {
				t.Errorf("the peak is over %d MB", limitMB)
			}
			w.assert("SELECT count(*) FROM loaded.t0", fmt.Sprint(c.records/c.streams))
		})
	}
}
