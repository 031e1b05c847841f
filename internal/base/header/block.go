package header

import (
	"sync/atomic"
	"unsafe"
)

// Space is the memory of one accelerator. Its addresses differ from all of the host's, so they are
// kept as pointers, which lets views and plans treat both alike. The host never reads through them.
type Space interface {
	// Name is a word such as "cuda:0".
	Name() string
	// Copy moves bytes into, out of or within the space, and waits until they have arrived.
	Copy(dst, src unsafe.Pointer, bytes int) error
}

// Block is memory that a driver allocated, and that is freed by hand. Views of a tensor share it.
type Block struct {
	Base unsafe.Pointer
	// Space is nil for pinned memory, which the host can read.
	Space Space
	// Free is nil if the memory is someone else's.
	Free func() error
	// Allocation tells a device's memory from any that had its address before.
	Allocation int64

	// state counts the users above its lowest bit, which says that Close was called.
	state   atomic.Int64
	adopted atomic.Bool
}

const closed, user = 1, 2

// OnDevice reports whether the memory is an accelerator's. A nil Block stands for Go's memory.
func (b *Block) OnDevice() bool { return b != nil && b.Space != nil }

// Closed reports whether Close was called.
func (b *Block) Closed() bool { return b != nil && b.state.Load()&closed != 0 }

// Acquire keeps the memory from being freed until Release. It fails if the block is closed.
func (b *Block) Acquire() bool {
	for b != nil {
		state := b.state.Load()
		if state&closed != 0 {
			return false
		}
		if b.state.CompareAndSwap(state, state+user) {
			break
		}
	}
	return true
}

// Release ends a use. The last one frees a block that was closed meanwhile.
func (b *Block) Release() {
	if b != nil && b.state.Add(-user) == closed && b.Free != nil {
		_ = b.Free() // Close has returned, and its error must not fail the last user
	}
}

// Close frees the memory, once nothing uses it. Closing again does nothing.
func (b *Block) Close() error {
	if b != nil && b.state.Or(closed) == 0 && b.Free != nil {
		return b.Free()
	}
	return nil
}

// Adopt makes a runner's block the user's, so that it outlives the runner.
func (b *Block) Adopt() {
	if b != nil {
		b.adopted.Store(true)
	}
}

// Adopted reports whether Adopt was called.
func (b *Block) Adopted() bool { return b.adopted.Load() }
