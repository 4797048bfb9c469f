package spool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

const blockSize = 128 << 10

// reader takes so long over each block.
type reader struct {
	pause func() time.Duration
	got   bytes.Buffer
	err   error
}

func (r *reader) deliver(block []byte) error {
	time.Sleep(r.pause())
	r.got.Write(block)
	return r.err
}

func steady(pause time.Duration) *reader {
	return &reader{pause: func() time.Duration { return pause }}
}

// query writes blocks of these sizes, each with its own content, and gives all that it wrote.
func query(ctx context.Context, s *Spool, sizes ...int) (all []byte, err error) {
	var block []byte
	for i, size := range sizes {
		block = append(block, bytes.Repeat(fmt.Appendf(nil, "%7d\n", i), size/8)...)
		all = append(all, block...)
		if block, err = s.Write(ctx, block); err != nil {
			break
		}
	}
	return all, err
}

func blocks(count int) []int {
	sizes := make([]int, count)
	for i := range sizes {
		sizes[i] = blockSize
	}
	return sizes
}

func TestAQueryWaitsOnlyBrieflyAndLosesNothing(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		fitful := &reader{pause: func() time.Duration { return time.Duration(random.IntN(40)/39) * 5 * time.Second }}
		for _, r := range []*reader{steady(0), steady(50 * time.Millisecond), steady(time.Hour), fitful} {
			s := New(r.deliver)
			for _, sizes := range [][]int{blocks(200), {8, 2 * memoryLimit, 8, memoryLimit + 8, blockSize}, blocks(3)} {
				began := time.Now()
				want, err := query(t.Context(), s, sizes...)
				if took := time.Since(began); err != nil || took > patience {
					t.Errorf("the query took %v on the test's clock, and gave %v", took, err)
				}
				s.mu.Lock()
				if left, _ := os.ReadDir(folder); len(left) > 0 || s.held > max(memoryLimit, sizes[1]) {
					t.Errorf("%d bytes are in memory, and the folder shows %v", s.held, left)
				}
				s.mu.Unlock()
				if err := s.Drain(t.Context()); err != nil || !bytes.Equal(r.got.Bytes(), want) || s.file.file != nil {
					t.Fatalf("got %d bytes of %d, or in another order: %v", r.got.Len(), len(want), err)
				}
				r.got.Reset()
			}
		}
	})
}

func TestWithNoRoomTheQueryWaits(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	synctest.Test(t, func(t *testing.T) {
		r := steady(time.Second)
		s := New(r.deliver)
		want, err := query(t.Context(), s, blocks(200)...)
		if err := errors.Join(err, s.Drain(t.Context())); err != nil || !bytes.Equal(r.got.Bytes(), want) || !s.hasWarned {
			t.Errorf("got %d bytes of %d, or no warning: %v", r.got.Len(), len(want), err)
		}
	})
}

func TestNothingIsDeliveredAfterTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := steady(time.Minute)
		s := New(r.deliver)
		all, err := query(t.Context(), s, blocks(200)...)
		brief, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		if err != nil || !errors.Is(s.Drain(brief), context.DeadlineExceeded) {
			t.Fatalf("the drain was not cut short: %v", err)
		}
		if time.Sleep(time.Hour); !bytes.Equal(r.got.Bytes(), all[:2*blockSize]) {
			t.Errorf("got %d bytes, want the two blocks that had begun", r.got.Len())
		}
	})
}

func TestTheReadersErrorEndsTheQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := steady(time.Second)
		r.err = errors.New("gone")
		s := New(r.deliver)
		_, err := query(t.Context(), s, blocks(200)...)
		if !errors.Is(err, r.err) || !errors.Is(s.Drain(t.Context()), r.err) || r.got.Len() != blockSize {
			t.Errorf("got %v after %d bytes", err, r.got.Len())
		}
	})
}
