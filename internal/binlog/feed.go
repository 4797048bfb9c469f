package binlog

import (
	"bytes"
	"compress/zlib"
	"context"
	"fmt"
	"io"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"tap-mysql/internal/room"
)

// maxEventSize is above the 1 GiB to which servers limit an event.
const maxEventSize = 1<<30 + 1<<20

// feed gives a dump's events, with each of MySQL's compressed transactions replaced by the events in it.
// Those are inflated one at a time.
type feed struct {
	dump
	// payload is the body of the compressed transaction that the dump gave last, else nil.
	payload []byte
	// left counts the bytes of its events that are still to be given.
	left     uint64
	packed   bytes.Reader
	unpacked io.Reader
	zstd     *zstd.Decoder
	inner    []byte
}

func (f *feed) next(ctx context.Context) (rawEvent, error) {
	for f.left == 0 {
		f.payload = nil
		event, err := f.dump.next(ctx)
		if err != nil || event.kind() != replication.TRANSACTION_PAYLOAD_EVENT {
			return event, err
		}
		if err := f.open(event.body()); err != nil {
			return nil, f.failure(ctx, fmt.Errorf("open a compressed transaction: %w", err))
		}
	}
	event, err := f.inflateEvent()
	if err != nil {
		return nil, f.failure(ctx, fmt.Errorf("inflate a compressed transaction: %w: %w", errMalformed, err))
	}
	return event, nil
}

// open starts on a compressed transaction.
func (f *feed) open(payload []byte) error {
	var method, packedSize, size uint64
	header := fields{rest: payload}
	for kind := header.packed(); kind != replication.OTW_PAYLOAD_HEADER_END_MARK; kind = header.packed() {
		value := fields{rest: header.take(header.packed())}
		switch kind {
		case replication.OTW_PAYLOAD_SIZE_FIELD:
			packedSize = value.packed()
		case replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD:
			method = value.packed()
		case replication.OTW_PAYLOAD_UNCOMPRESSED_SIZE_FIELD:
			size = value.packed()
		}
	}
	f.packed.Reset(header.take(packedSize))
	switch {
	case header.short || (method == replication.ZSTD && size == 0):
		return errMalformed
	case method == replication.NONE:
		f.payload, f.left, f.unpacked = payload, packedSize, &f.packed
		return nil
	case method != replication.ZSTD:
		return damageError(fmt.Sprintf("compression method %d is unknown to this release of the tap", method))
	}
	if f.zstd == nil {
		// With no concurrency the decoder starts no goroutine, and so needs no closing.
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		f.zstd = decoder
	}
	f.payload, f.left, f.unpacked = payload, size, f.zstd
	if err := f.zstd.Reset(&f.packed); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	return nil
}

func (f *feed) inflateEvent() (rawEvent, error) {
	f.inner = room.Grow(room.Emptied(f.inner), headerSize)[:headerSize]
	if _, err := io.ReadFull(f.unpacked, f.inner); err != nil {
		return nil, err
	}
	size := uint64(rawEvent(f.inner).size())
	if size < headerSize || size > min(f.left, maxEventSize) {
		return nil, fmt.Errorf("an event in it claims %d bytes", size)
	}
	f.left -= size
	f.inner = room.Grow(f.inner, int(size)-headerSize)[:size]
	_, err := io.ReadFull(f.unpacked, f.inner[headerSize:])
	return f.inner, err
}

// inflater opens the compressed part of MariaDB's query and rows events.
type inflater struct {
	packed bytes.Reader
	zlib   io.ReadCloser
	buffer []byte
}

// inflate gives the plain bytes, valid until the next call.
func (z *inflater) inflate(data []byte) ([]byte, error) {
	const compressedByZlib, sizeOfSize = 0x80, 0x07
	f := fields{rest: data}
	first, size := f.uint(1), uint64(0)
	for _, b := range f.take(first & sizeOfSize) {
		size = size<<8 | uint64(b)
	}
	if f.short || first&^sizeOfSize != compressedByZlib || size > maxEventSize {
		return nil, errMalformed
	}
	z.packed.Reset(f.rest)
	var err error
	if used, ok := z.zlib.(zlib.Resetter); ok {
		err = used.Reset(&z.packed, nil)
	} else {
		z.zlib, err = zlib.NewReader(&z.packed)
	}
	if err == nil {
		z.buffer = room.Grow(room.Emptied(z.buffer), int(size))[:size]
		_, err = io.ReadFull(z.zlib, z.buffer)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return z.buffer, nil
}
