package gpu

import (
	"cmp"
	"fmt"
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
	"github.com/ortgo/ortgo/tensor"
)

// MaxBlocksYZ is the limit of a grid along its second and third axes.
const MaxBlocksYZ = 65535

// Launch is a planned call of a kernel. Plan fills it in, and Run adds the addresses.
type Launch[P any] struct {
	Kernel *Kernel
	// Grid and Block count blocks and threads. Their second and third sizes may be left 0, which means 1.
	Grid, Block [3]int
	// Shared is the bytes of dynamic shared memory.
	Shared int
	Params P
}

// Run puts the launch on a queue, unless its grid is empty.
func (l *Launch[P]) Run(q *Queue) error {
	return q.launch(l.Kernel, l.Grid, l.Block, l.Shared, unsafe.Slice((*byte)(unsafe.Pointer(&l.Params)), unsafe.Sizeof(l.Params)))
}

// RunEach runs a kernel with a thread for each of some items, in blocks of the given size.
func (l *Launch[P]) RunEach(q *Queue, k *Kernel, items, threads int) error {
	l.Kernel, l.Grid, l.Block = k, [3]int{CeilDiv(items, threads)}, [3]int{threads}
	return l.Run(q)
}

// CeilDiv returns how many pieces of a size it takes to cover a count.
func CeilDiv(count, size int) int { return (count + size - 1) / size }

func (q *Queue) launch(k *Kernel, grid, block [3]int, shared int, params []byte) error {
	if grid[0] == 0 {
		return nil
	}
	if q.Half == tensor.BFloat16 && k.twin != nil {
		k = k.twin
	}
	f, err := q.function(&q.Caller, k)
	switch {
	case err != nil:
		return err
	case f.paramBytes != len(params):
		return fmt.Errorf("the kernel %s takes %d bytes of parameters, but is given %d", k.name, f.paramBytes, len(params))
	case int64(grid[0]) > math.MaxInt32 || max(grid[1], grid[2]) > MaxBlocksYZ:
		return fmt.Errorf("the kernel %s would need %d×%d×%d blocks, which is more than CUDA allows", k.name, grid[0], grid[1], grid[2])
	}
	if err := q.allowShared(f, shared); err != nil {
		return err
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&q.params)), unsafe.Sizeof(q.params)), params)
	q.paramList[0] = native.Address(&q.params)
	size := func(n int) uintptr { return uintptr(cmp.Or(n, 1)) }
	err = q.Do(driver.LaunchKernel, f.handle, size(grid[0]), size(grid[1]), size(grid[2]), size(block[0]), size(block[1]), size(block[2]),
		uintptr(shared), q.Stream, native.Address(&q.paramList), 0)
	if err != nil {
		return fmt.Errorf("launching %s: %w", k.name, err)
	}
	return nil
}

// allowShared only ever raises a kernel's limit, since other queues launch it too.
func (q *Queue) allowShared(f *function, bytes int) error {
	if bytes <= defaultSharedBytes {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if bytes <= f.sharedBytes {
		return nil
	}
	err := q.Do(driver.FuncSetAttribute, f.handle, driver.FunctionMaxDynamicShared, uintptr(bytes))
	if err == nil {
		f.sharedBytes = bytes
	}
	return err
}
