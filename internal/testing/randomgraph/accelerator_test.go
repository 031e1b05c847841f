package randomgraph

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/tensor"
)

// mock is an accelerator that runs the CPU's kernels for a random choice of operators. It panics
// where the runtime breaks the contract, as by mixing up the two sides or replaying stale work.
type mock struct {
	backend.Backend
	seed uint64
	mu   sync.Mutex
	live map[unsafe.Pointer]int
	kept []*header.Block
}

func newMock(seed uint64) *mock {
	return &mock{Backend: backend.Unseal(cpu.New()).(backend.Backend), seed: seed, live: map[unsafe.Pointer]int{}}
}

type mockProvider struct{ *mock }

func (p mockProvider) Open() (backend.Device, error) { return p.mock, nil }

// ComputeType hides the Backend's, so that the provider is not taken for one.
func (mockProvider) ComputeType() {}

func (*mock) Name() string            { return "mock" }
func (m *mock) Space() header.Space   { return m }
func (*mock) Rewrite(*ir.Graph) error { return nil }

func (m *mock) draw(n *ir.Node, salt string) uint32 {
	return crc32.ChecksumIEEE(fmt.Append(nil, m.seed, n.Op, salt)) >> 8
}

func (m *mock) Supports(n *ir.Node) bool   { return m.seed%2 == 0 || m.draw(n, "runs")%4 > 0 }
func (m *mock) Worthwhile(n *ir.Node) bool { return m.draw(n, "pays")%2 > 0 }

func (m *mock) Prepare(n *ir.Node) (backend.Binding, error) {
	binding, err := m.Backend.Prepare(n)
	newKernel := binding.New
	binding.New = func() backend.Kernel { return mockKernel{newKernel()} }
	return binding, err
}

func (m *mock) Alloc(bytes int) (*header.Block, error) {
	memory := aligned.Make[byte](bytes + 1)
	base := unsafe.Pointer(&memory[0])
	m.mu.Lock()
	defer m.mu.Unlock()
	m.live[base] = bytes
	return &header.Block{Base: base, Space: m, Free: func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.live, base)
		spoil(memory)
		return nil
	}}, nil
}

func spoil(memory []byte) {
	for i := range memory {
		memory[i] = 0xff
	}
}

func bytesAt(p unsafe.Pointer, count int) []byte { return unsafe.Slice((*byte)(p), count) }

func (m *mock) Keep(data []byte) (unsafe.Pointer, error) {
	block, err := m.Alloc(len(data))
	m.kept = append(m.kept, block)
	copy(bytesAt(block.Base, len(data)), data)
	return block.Base, err
}

func (*mock) Copy(dst, src unsafe.Pointer, bytes int) error {
	copy(bytesAt(dst, bytes), bytesAt(src, bytes))
	return nil
}

func (m *mock) Close() (err error) {
	for _, block := range m.kept {
		err = errors.Join(err, block.Close())
	}
	return err
}

func (m *mock) expect(onDevice bool, p unsafe.Pointer, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := false
	for base, size := range m.live {
		found = found || uintptr(base) <= uintptr(p) && uintptr(p)+uintptr(bytes) <= uintptr(base)+uintptr(size)
	}
	if found != onDevice {
		panic(fmt.Sprintf("memory is on the device: %v, but should be: %v", found, onDevice))
	}
}

// tensor returns zeros on the device.
func (m *mock) tensor(dtype tensor.DType, shape ...int) (*tensor.Tensor, error) {
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	h := tensor.Header(t)
	h.Block, err = m.Alloc(t.Shape().Len() * dtype.Size())
	h.Data = h.Block.Base
	return t, err
}

func (m *mock) NewQueue() (backend.Queue, error) { return &mockQueue{mock: m}, nil }

type mockQueue struct {
	*mock
	recording *mockRecording
	arrivals  []func()
}

func (*mockQueue) Begin() error { return nil }
func (*mockQueue) Close() error { return nil }

func (q *mockQueue) End() error {
	if len(q.arrivals) > 0 {
		panic("a run ended with work on its queue")
	}
	return nil
}

func (q *mockQueue) do(work func() error) error {
	if q.recording == nil {
		return work()
	}
	*q.recording = append(*q.recording, work)
	return nil
}

func (q *mockQueue) Upload(_ *pool.Team, dst, src unsafe.Pointer, bytes int, _ bool) error {
	q.expect(true, dst, bytes)
	q.expect(false, src, bytes)
	return q.Copy(dst, src, bytes)
}

func (q *mockQueue) Download(dst, src unsafe.Pointer, bytes int, _ bool) error {
	q.expect(false, dst, bytes)
	q.expect(true, src, bytes)
	sent := slices.Clone(bytesAt(src, bytes))
	spoil(bytesAt(dst, bytes))
	q.arrivals = append(q.arrivals, func() { copy(bytesAt(dst, bytes), sent) })
	return nil
}

func (q *mockQueue) Fill(dst unsafe.Pointer, value byte, bytes int) error {
	q.expect(true, dst, bytes)
	return q.do(func() error {
		copy(bytesAt(dst, bytes), slices.Repeat([]byte{value}, bytes))
		return nil
	})
}

func (q *mockQueue) Wait() error {
	for _, arrive := range q.arrivals {
		arrive()
	}
	q.arrivals = nil
	return nil
}

func (q *mockQueue) Record(enqueue func() error) (backend.Recording, error) {
	q.recording = &mockRecording{}
	defer func() { q.recording = nil }()
	if err := enqueue(); err != nil {
		return nil, err
	}
	return q.recording, nil
}

type mockRecording []func() error

func (*mockRecording) Close() error { return nil }

func (r *mockRecording) Replay() error {
	for _, work := range *r {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}

func (q *mockQueue) NewCopy() backend.Copy { return &mockCopy{queue: q} }

type mockCopy struct {
	queue *mockQueue
	size  int
	plan  *strided.Copy
}

func (c *mockCopy) Plan(size int, dims, dstStrides, srcStrides []int) {
	c.size, c.plan = size, &strided.Copy{}
	if slices.Contains(dims, 0) {
		c.size = 0
	}
	c.plan.Plan(nil, size, dims, dstStrides, srcStrides)
}

func (c *mockCopy) Run(dst, src unsafe.Pointer) error {
	plan, size := c.plan, c.size
	return c.queue.do(func() error {
		if size > 0 {
			c.queue.expect(true, dst, size)
			c.queue.expect(true, src, size)
			plan.Run(nil, dst, src)
		}
		return nil
	})
}

type mockKernel struct{ backend.Kernel }

func (k mockKernel) Run(c *backend.Call) error {
	q, recorded := c.Queue.(*mockQueue), describe(c)
	return q.do(func() error {
		if now := describe(c); now != recorded {
			panic("work recorded for " + recorded + " is replayed for " + now)
		}
		for i, o := range slices.Concat(c.In, c.Out) {
			if o != nil && o.Count() > 0 && o.Buffer.Base != nil {
				q.expect(i >= len(c.In) || !schema.Of(c.Node).Decides(i), o.Ptr(), o.DType.Size())
			}
		}
		return k.Kernel.Run(c)
	})
}

func describe(c *backend.Call) (text string) {
	for _, o := range slices.Concat(c.In, c.Out) {
		switch {
		case o == nil || o.Buffer.Base == nil:
		case o.Buffer.OnDevice:
			text += fmt.Sprint(o, o.Strides, o.Ptr())
		default:
			text += fmt.Sprint(o, o.Ints(nil))
		}
	}
	return text
}
