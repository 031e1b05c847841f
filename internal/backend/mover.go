package backend

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
)

// Mover is a planned copy between two layouts on one side: the device of a queue, or the host if that is nil.
type Mover struct {
	host     strided.Copy
	device   Copy
	onDevice bool
}

// Plan takes what strided.Copy does. A Mover is used with one queue at most.
func (m *Mover) Plan(team *pool.Team, queue Queue, size int, dims, dstStrides, srcStrides []int) {
	m.onDevice = queue != nil
	if !m.onDevice {
		m.host.Plan(team, size, dims, dstStrides, srcStrides)
		return
	}
	if m.device == nil {
		m.device = queue.NewCopy()
	}
	m.device.Plan(size, dims, dstStrides, srcStrides)
}

// OnDevice reports whether the last plan was for a queue.
func (m *Mover) OnDevice() bool { return m.onDevice }

// Run copies, or puts the copy on the queue.
func (m *Mover) Run(team *pool.Team, dst, src unsafe.Pointer) error {
	if m.onDevice {
		return m.device.Run(dst, src)
	}
	m.host.Run(team, dst, src)
	return nil
}
