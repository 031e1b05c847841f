package gpu

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
)

const (
	// piece is staged at a time, so that the bus carries one while the host copies the next.
	piece = 1 << 20
	// leastStaging and mostStaging bound a queue's pinned memory. More passes through it in rounds.
	leastStaging, mostStaging = 64 << 10, 32 << 20
)

// staging is pinned memory through which Go's own crosses the bus, so that no copy blocks the host.
type staging struct {
	block  *header.Block
	memory []byte
	used   int
	// arrivals are the downloads to finish when the stream has drained.
	arrivals []arrival
}

type arrival struct{ to, from []byte }

func (q *Queue) Upload(dst, src unsafe.Pointer, bytes int, pinned bool) error {
	if pinned {
		return q.Do(driver.MemcpyHtoDAsync, uintptr(dst), uintptr(src), uintptr(bytes), q.Stream)
	}
	return q.inPieces(src, bytes, func(host, stage []byte, at int) error {
		copy(stage, host)
		return q.Upload(unsafe.Add(dst, at), unsafe.Pointer(&stage[0]), len(stage), true)
	})
}

func (q *Queue) Download(dst, src unsafe.Pointer, bytes int, pinned bool) error {
	if pinned {
		return q.Do(driver.MemcpyDtoHAsync, uintptr(dst), uintptr(src), uintptr(bytes), q.Stream)
	}
	return q.inPieces(dst, bytes, func(host, stage []byte, at int) error {
		q.staging.arrivals = append(q.staging.arrivals, arrival{host, stage})
		return q.Download(unsafe.Pointer(&stage[0]), unsafe.Add(src, at), len(stage), true)
	})
}

func (q *Queue) inPieces(base unsafe.Pointer, bytes int, move func(host, stage []byte, at int) error) error {
	s, host := &q.staging, unsafe.Slice((*byte)(base), bytes)
	for at := 0; at < bytes; at += piece {
		part := host[at:min(at+piece, bytes)]
		if s.used+len(part) > len(s.memory) {
			if err := q.makeRoom(s.used + bytes - at); err != nil {
				return err
			}
		}
		stage := s.memory[s.used:][:len(part)]
		s.used += aligned.Up(len(part))
		if err := move(part, stage, at); err != nil {
			return err
		}
	}
	return nil
}

// makeRoom empties the staging memory, and grows it so that the next run need not stop here.
func (q *Queue) makeRoom(wanted int) error {
	s := &q.staging
	if err := q.drain(); err != nil || len(s.memory) == mostStaging {
		return err
	}
	size := min(max(wanted, 2*len(s.memory), leastStaging), mostStaging)
	old := s.block
	s.block, s.memory = nil, nil
	if err := old.Close(); err != nil {
		return err
	}
	block, err := q.AllocPinned(size)
	if err == nil {
		s.block, s.memory = block, unsafe.Slice((*byte)(block.Base), size)
	}
	return err
}

func (q *Queue) drain() error {
	s := &q.staging
	err := q.Do(driver.StreamSynchronize, q.Stream)
	for _, a := range s.arrivals {
		copy(a.to, a.from)
	}
	clear(s.arrivals)
	s.used, s.arrivals = 0, s.arrivals[:0]
	return err
}
