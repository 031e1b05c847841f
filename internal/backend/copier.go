package backend

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
)

// Copier is a planned copy between two layouts on one side: the device of a queue, or the host if that is nil.
type Copier struct {
	host     strided.Copy
	device   Copy
	onDevice bool
}

// Plan takes what strided.Copy does. A Copier is used with one queue at most.
func (m *Copier) Plan(team *pool.Team, queue Queue, size int, dims, dstStrides, srcStrides []int) {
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
func (m *Copier) OnDevice() bool { return m.onDevice }

// Run copies, or puts the copy on the queue.
func (m *Copier) Run(team *pool.Team, dst, src unsafe.Pointer) error {
	if m.onDevice {
		return m.device.Run(dst, src)
	}
	m.host.Run(team, dst, src)
	return nil
}
