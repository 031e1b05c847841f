package gpu

import (
	"bytes"
	"fmt"
	"io/fs"
	"runtime"
	"strconv"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
)

// Module is the PTX of one source file. The driver compiles it when one of its kernels first runs.
type Module struct {
	files fs.FS
	name  string
	// twin is the same with bfloat16 in place of float16, and has bfloat16 set.
	twin     *Module
	bfloat16 bool
}

// NewModule takes the embedded folder ptx, and the name of a .cu file without its extension.
// In a session whose Half is bfloat16, the kernels take that wherever they are written for float16.
func NewModule(files fs.FS, name string) *Module {
	return &Module{files: files, name: name, twin: &Module{files: files, name: name, bfloat16: true}}
}

// NewTypedModule is for kernels that are told each operand's type, and so are the same in every session.
func NewTypedModule(files fs.FS, name string) *Module { return &Module{files: files, name: name} }

// Kernel is an entry point.
type Kernel struct {
	module *Module
	name   string
	twin   *Kernel
}

// Kernel returns an entry point. It is for a package's variables, since each call makes one that stays.
func (m *Module) Kernel(name string) *Kernel {
	if m == nil {
		return nil
	}
	return &Kernel{m, name, m.twin.Kernel(name)}
}

type function struct {
	handle     uintptr
	paramBytes int
	// sharedBytes is the dynamic shared memory that the kernel has been allowed. The context's mutex guards it.
	sharedBytes int
}

// defaultSharedBytes is what a block may have without asking.
const defaultSharedBytes = 48 << 10

func (m *Module) source(arch int) ([]byte, error) {
	target := oldestArch
	if arch >= 80 {
		target = 80
	}
	ptx, err := fs.ReadFile(m.files, fmt.Sprintf("ptx/%s.sm%d.ptx", m.name, target))
	if m.bfloat16 {
		ptx = WithBFloat16(ptx)
	}
	return ptx, err
}

func (x *Context) function(c *driver.Caller, k *Kernel) (*function, error) {
	if f, ok := x.kernels.Load(k); ok {
		return f.(*function), nil
	}
	f, err := x.load(c, k)
	if err != nil {
		return nil, fmt.Errorf("loading the kernel %s: %w", k.name, err)
	}
	// Queues that waited for the same compilation must agree on what shared memory the kernel has been allowed.
	first, _ := x.kernels.LoadOrStore(k, f)
	return first.(*function), nil
}

func (x *Context) load(c *driver.Caller, k *Kernel) (*function, error) {
	source, err := k.module.source(x.Arch)
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.modules[k.module] == 0 {
		module, err := compile(c, source)
		if err != nil {
			return nil, err
		}
		x.modules[k.module] = module
	}
	name := append([]byte(k.name), 0)
	defer runtime.KeepAlive(name)
	f := &function{}
	f.handle, err = c.Get(driver.ModuleGetFunction, x.modules[k.module], native.Address(&name[0]))
	if err != nil {
		return nil, err
	}
	_, rest, _ := bytes.Cut(source, []byte(" "+k.name+"_param_0["))
	size, _, _ := bytes.Cut(rest, []byte("]"))
	f.paramBytes, err = strconv.Atoi(string(size))
	return f, err
}

func compile(c *driver.Caller, source []byte) (uintptr, error) {
	request := &struct {
		options [2]int32
		values  [2]uintptr
		log     [4096]byte
		source  []byte
	}{options: [2]int32{driver.JITErrorLog, driver.JITErrorLogSize}, source: append(source, 0)}
	request.values = [2]uintptr{native.Address(&request.log), uintptr(len(request.log) - 1)}
	module, err := c.Get(driver.ModuleLoadDataEx, native.Address(&request.source[0]), 2, native.Address(&request.options), native.Address(&request.values))
	if log := native.String(unsafe.Pointer(&request.log)); err != nil && log != "" {
		err = fmt.Errorf("%w: %s", err, log)
	}
	return module, err
}
