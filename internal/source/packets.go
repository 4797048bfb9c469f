package source

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"tap-mysql/internal/room"
)

const (
	headerSize = 4
	// fullFrame is the largest frame. One of this size says that its packet goes on in the next.
	fullFrame = 1<<24 - 1
	// maxPacket leaves room for headers above the 1 GiB to which servers limit a value or an event.
	maxPacket  = 1<<30 + 2*fullFrame
	bufferSize = 256 << 10
	// keptBufferSize is the most memory that stays with a connection once its large packets have passed.
	keptBufferSize = 4 << 20
)

// packets frames the protocol over a connection. It reads into one buffer and hands out slices of it.
type packets struct {
	conn       net.Conn
	buffer     []byte
	start, end int // the unread part of buffer
	sequence   byte
	lastSize   int
	interrupts sync.WaitGroup
	// sizeOf, if it is set, tells a packet's size from its first frame.
	sizeOf func(frame []byte) int
}

func newPackets(conn net.Conn) *packets {
	return &packets{conn: conn, buffer: make([]byte, bufferSize)}
}

// read gives the next packet, valid until the next read. Nothing is consumed before a packet is whole, so
// a read that timed out or was cancelled can be tried again.
func (p *packets) read(ctx context.Context, silence time.Duration) ([]byte, error) {
	if p.lastSize >= room.Huge {
		p.moveTo(make([]byte, max(bufferSize, p.end-p.start)))
		p.lastSize = 0
	}
	span, frames := 0, 0
	for size := fullFrame; size == fullFrame; frames++ {
		if frames == 1 && p.sizeOf != nil {
			p.reserve(p.sizeOf(p.buffer[p.start+headerSize : p.start+span]))
		}
		if p.end-p.start < span+headerSize {
			if err := p.fill(ctx, span+headerSize, silence); err != nil {
				return nil, err
			}
		}
		header := p.buffer[p.start+span:][:headerSize]
		size = int(header[0]) | int(header[1])<<8 | int(header[2])<<16
		span += headerSize + size
		if span > maxPacket {
			return nil, fmt.Errorf("%w: a packet is larger than 1 GiB", errProtocol)
		}
		inOrder := header[3] == p.sequence+byte(frames)
		if p.end-p.start < span {
			if err := p.fill(ctx, span, silence); err != nil {
				return nil, err
			}
		}
		// A server that hangs up on an idle connection numbers its parting error as it likes.
		if !inOrder && (frames > 0 || size == 0 || p.buffer[p.start+headerSize] != errorHeader) {
			return nil, fmt.Errorf("%w: packets are out of order", errProtocol)
		}
	}
	framed := p.buffer[p.start : p.start+span : p.start+span]
	p.start += span
	p.sequence += byte(frames)
	p.lastSize = span
	if frames > 1 {
		return joinFrames(framed), nil
	}
	return framed[headerSize:], nil
}

// joinFrames removes the headers in place.
func joinFrames(framed []byte) []byte {
	const step = headerSize + fullFrame
	joined := framed[headerSize:step]
	for at := step; at < len(framed); at += step {
		joined = append(joined, framed[at+headerSize:min(at+step, len(framed))]...)
	}
	return joined
}

// fill reads until so many bytes are unread.
func (p *packets) fill(ctx context.Context, need int, silence time.Duration) error {
	p.makeRoom(need)
	for p.end-p.start < need {
		n, err := p.transfer(ctx, silence, p.conn.Read, p.buffer[p.end:min(len(p.buffer), need+bufferSize)])
		p.end += n
		if err != nil && p.end-p.start < need {
			return err
		}
	}
	return nil
}

// reserve makes room for a packet of several frames at once. A buffer that grows with them is there twice at its last step.
func (p *packets) reserve(size int) {
	if need := min(size+(size/fullFrame+1)*headerSize, maxPacket); need > len(p.buffer) {
		p.moveTo(room.Make(need))
	}
}

// makeRoom moves the unread bytes to the front of a buffer that suits the packet at hand.
func (p *packets) makeRoom(need int) {
	switch {
	case need > len(p.buffer) && need > fullFrame && need < 8*fullFrame:
		// For a few frames, a copy for each is cheaper than memory to spare.
		p.moveTo(room.Make(need + bufferSize))
	case need > len(p.buffer):
		p.moveTo(room.Make(min(need+need/4, maxPacket)))
	case len(p.buffer) > keptBufferSize && max(need, p.lastSize) <= bufferSize:
		p.moveTo(make([]byte, bufferSize))
	case p.start > 0:
		p.moveTo(p.buffer)
	}
}

func (p *packets) moveTo(buffer []byte) {
	p.buffer, p.start, p.end = buffer, 0, copy(buffer, p.buffer[p.start:p.end])
}

// write sends commands, each of which starts a new sequence of packets.
func (p *packets) write(ctx context.Context, silence time.Duration, commands ...[]byte) error {
	var framed []byte
	for _, payload := range commands {
		p.sequence = 0
		for size := fullFrame; size == fullFrame; p.sequence++ {
			size = min(len(payload), fullFrame)
			framed = append(framed, byte(size), byte(size>>8), byte(size>>16), p.sequence)
			framed = append(framed, payload[:size]...)
			payload = payload[size:]
		}
	}
	_, err := p.transfer(ctx, silence, p.conn.Write, framed)
	return err
}

// transfer runs one read or write, which silence or the end of ctx cuts short. A silence of 0 is no limit.
func (p *packets) transfer(ctx context.Context, silence time.Duration, move func([]byte) (int, error), data []byte) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	var deadline time.Time
	if silence != 0 {
		deadline = time.Now().Add(silence)
	}
	// Only a closed connection refuses a deadline, and move reports that.
	_ = p.conn.SetDeadline(deadline)
	p.interrupts.Add(1)
	stop := context.AfterFunc(ctx, func() {
		defer p.interrupts.Done()
		_ = p.conn.SetDeadline(time.Unix(1, 0))
	})
	n, err := move(data)
	if stop() {
		p.interrupts.Done()
	}
	// A late interrupt must not hit the next transfer.
	p.interrupts.Wait()

	switch {
	case err == nil:
		return n, nil
	case ctx.Err() != nil:
		return n, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, fmt.Errorf("%w for %s: check the network and the server's load", ErrSilent, silence)
	}
	return n, lost(err)
}
