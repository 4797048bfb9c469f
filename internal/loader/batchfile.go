package loader

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// batch queues the records of a BATCH message's files, as if they stood in its place.
func (in *input) batch(name, line []byte) error {
	s, err := in.declared(name)
	if err != nil {
		return err
	}
	message, err := decode[struct {
		Encoding struct{ Format string }
		Manifest []string
	}](line)
	switch {
	case err != nil:
		return err
	case message.Encoding.Format != "jsonl":
		return fmt.Errorf("the BATCH has the format %.40q, and only jsonl is loaded; set the tap's batch_config.encoding.format to that", message.Encoding.Format)
	case message.Manifest == nil:
		return errors.New("the BATCH has no manifest; " + askTheAuthors)
	}
	for _, location := range message.Manifest {
		path, err := localPath(location)
		if err == nil {
			err = in.batchFile(s, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// localPath takes a file URL that is escaped, or that holds the path as it is, which the Singer SDK writes.
func localPath(location string) (string, error) {
	scheme, path, isURL := strings.Cut(location, "://")
	if !isURL {
		return location, nil
	}
	if !strings.EqualFold(scheme, "file") {
		return "", fmt.Errorf("the BATCH is on %.20q, and only local files are loaded; set the tap's batch_config.storage.root to a folder", scheme)
	}
	// file:///C:/data
	if drive := strings.TrimPrefix(path, "/"); len(filepath.VolumeName(drive)) == len("C:") {
		path = drive
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		if _, err := os.Stat(unescaped); err == nil {
			return unescaped, nil
		}
	}
	return path, nil
}

func (in *input) batchFile(s *stream, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the BATCH: %w; the loader must see the tap's folder, and may not come after its files are removed", err)
	}
	defer file.Close()
	buffered := bufio.NewReaderSize(file, 64<<10)
	var text io.Reader = buffered
	if start, _ := buffered.Peek(2); string(start) == "\x1f\x8b" {
		if text, err = gzip.NewReader(buffered); err != nil {
			return damagedFile(path, 1, err)
		}
	}
	if number, err := eachLine(text, func(number int64, record []byte, _ bool) error {
		return in.queue.addRecord(s, record, in.line, path, number)
	}); err != nil {
		return damagedFile(path, number, err)
	}
	return nil
}

func damagedFile(path string, line int64, err error) error {
	return fmt.Errorf("line %d of %s: %w; check the tap's disk, then run again with the last saved state", line, path, err)
}
