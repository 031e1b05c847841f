package gpu

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
)

const (
	// chunk is staged at a time, so that the bus carries one while the host copies the next.
	chunk = 1 << 20
	// minStaging and maxStaging bound a queue's pinned memory. More passes through it in rounds.
	minStaging, maxStaging = 64 << 10, 32 << 20
)

// staging is pinned memory through which Go's own crosses the bus, so that no copy blocks the host.
type staging struct {
	block  *header.Block
	memory []byte
	used   int
	// downloads are the downloads to finish when the stream has drained.
	downloads []download
}

type download struct{ to, from []byte }

func (q *Queue) Upload(dst, src unsafe.Pointer, bytes int, pinned bool) error {
	if pinned {
		return q.Do(driver.MemcpyHtoDAsync, uintptr(dst), uintptr(src), uintptr(bytes), q.Stream)
	}
	return q.inChunks(src, bytes, func(host, stage []byte, at int) error {
		copy(stage, host)
		return q.Upload(unsafe.Add(dst, at), unsafe.Pointer(&stage[0]), len(stage), true)
	})
}

func (q *Queue) Download(dst, src unsafe.Pointer, bytes int, pinned bool) error {
	if pinned {
		return q.Do(driver.MemcpyDtoHAsync, uintptr(dst), uintptr(src), uintptr(bytes), q.Stream)
	}
	return q.inChunks(dst, bytes, func(host, stage []byte, at int) error {
		q.staging.downloads = append(q.staging.downloads, download{host, stage})
		return q.Download(unsafe.Pointer(&stage[0]), unsafe.Add(src, at), len(stage), true)
	})
}

func (q *Queue) inChunks(base unsafe.Pointer, bytes int, move func(host, stage []byte, at int) error) error {
	s, host := &q.staging, unsafe.Slice((*byte)(base), bytes)
	for at := 0; at < bytes; at += chunk {
		part := host[at:min(at+chunk, bytes)]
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
	if err := q.drain(); err != nil || len(s.memory) == maxStaging {
		return err
	}
	size := min(max(wanted, 2*len(s.memory), minStaging), maxStaging)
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
	for _, a := range s.downloads {
		copy(a.to, a.from)
	}
	clear(s.downloads)
	s.used, s.downloads = 0, s.downloads[:0]
	return err
}
