package singer

import "fmt"

// BatchLine gives the BATCH message that announces one file.
func BatchLine(stream, format, compression, url string) []byte {
	return fmt.Appendf(nil, `{"type":"BATCH","stream":%s,"encoding":{"format":%s,"compression":%s},"manifest":[%s]}`+"\n",
		Quote(stream), Quote(format), Quote(compression), Quote(url))
}

// EmptyBatch announces no file.
func (w *Writer) EmptyBatch(stream string) error {
	return w.write(false, fmt.Appendf(nil, `{"type":"BATCH","stream":%s,"encoding":{"format":"jsonl","compression":"none"},"manifest":[]}`+"\n", Quote(stream)))
}
