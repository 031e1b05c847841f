package gpu

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
)

const (
	// A chunk is staged at a time, so that the bus carries one while the host copies the next. It has
	// a share for each thread, within bounds: the last chunk crosses with nothing to overlap it.
	minChunk, maxChunk, threadShare = 1 << 20, 4 << 20, 256 << 10
	// nanosecondsPerByte is what one thread was measured to take.
	nanosecondsPerByte = 0.09
	// minStaging and maxStaging bound a queue's pinned memory. More passes through it in rounds.
	minStaging, maxStaging = 64 << 10, 32 << 20
)

// staging is pinned memory through which Go's own crosses the bus, so that no copy blocks the host.
type staging struct {
	block  *header.Block
	memory []byte
	used   int
	// downloads are the downloads to finish when the stream has drained.
	downloads []hostCopy
	upload    hostCopy
}

type hostCopy struct{ to, from []byte }

func (c *hostCopy) DoRange(first, end, _ int) { copy(c.to[first:end], c.from[first:end]) }

func (q *Queue) Upload(team *pool.Team, dst, src unsafe.Pointer, bytes int, pinned bool) error {
	if pinned {
		return q.Do(driver.MemcpyHtoDAsync, uintptr(dst), uintptr(src), uintptr(bytes), q.Stream)
	}
	defer func() { q.staging.upload = hostCopy{} }()
	chunk := min(max(team.Size()*threadShare, minChunk), maxChunk)
	return q.inChunks(src, bytes, chunk, func(host, stage []byte, at int) error {
		q.staging.upload = hostCopy{stage, host}
		team.Split(&q.staging.upload, len(host), nanosecondsPerByte*float64(len(host)))
		return q.Upload(team, unsafe.Add(dst, at), unsafe.Pointer(&stage[0]), len(stage), true)
	})
}

func (q *Queue) Download(dst, src unsafe.Pointer, bytes int, pinned bool) error {
	if pinned {
		return q.Do(driver.MemcpyDtoHAsync, uintptr(dst), uintptr(src), uintptr(bytes), q.Stream)
	}
	return q.inChunks(dst, bytes, minChunk, func(host, stage []byte, at int) error {
		q.staging.downloads = append(q.staging.downloads, hostCopy{host, stage})
		return q.Download(unsafe.Pointer(&stage[0]), unsafe.Add(src, at), len(stage), true)
	})
}

func (q *Queue) inChunks(base unsafe.Pointer, bytes, chunk int, move func(host, stage []byte, at int) error) error {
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
