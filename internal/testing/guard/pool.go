package guard

import (
	"errors"
	"math/bits"
	"os"
	"sync"
	"unsafe"
)

// Pool is Make for callers that need many thousands of buffers, and so must reuse their pages.
type Pool struct {
	mutex sync.Mutex
	free  map[int][][]byte // by length
	lent  []loan
}

type loan struct {
	pages []byte
	// margins are the bytes on either side of the buffer that no guard page covers.
	margins [2][]byte
}

const (
	canary     = 0xa5
	marginSize = 256
	keptSize   = 1 << 20
)

// Alloc returns zeroed memory that ends as near to a guard page as its alignment allows, or else starts at one.
// It panics if there is no memory.
func (p *Pool) Alloc(bytes, align int, atFront bool) unsafe.Pointer {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	size := max(1<<bits.Len(uint(bytes+align)), os.Getpagesize())
	var pages []byte
	if free := p.free[size]; len(free) > 0 {
		pages, p.free[size] = free[len(free)-1], free[:len(free)-1]
	} else {
		pages = mapPages(size)
	}
	start := (size - bytes) &^ (align - 1)
	if atFront {
		start = 0
	}
	end := start + bytes
	if size <= keptSize {
		clear(pages[start:end])
	}
	l := loan{pages, [2][]byte{pages[max(start-marginSize, 0):start], pages[end:min(end+marginSize, size)]}}
	for _, margin := range l.margins {
		for i := range margin {
			margin[i] = canary
		}
	}
	p.lent = append(p.lent, l)
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(pages)), start)
}

// Release takes back all the memory, and reports whether anything was written beside a buffer.
func (p *Pool) Release() (err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.free == nil {
		p.free = map[int][][]byte{}
	}
	for _, l := range p.lent {
		for _, margin := range l.margins {
			for _, b := range margin {
				if b != canary {
					err = errOverrun
				}
			}
		}
		if size := len(l.pages); size <= keptSize {
			p.free[size] = append(p.free[size], l.pages)
		} else {
			unmapPages(l.pages)
		}
	}
	p.lent = p.lent[:0]
	return err
}

var errOverrun = errors.New("memory beside a buffer was overwritten")
