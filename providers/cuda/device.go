package cuda

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind/autocast"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/move"
	"github.com/ortgo/ortgo/tensor"
)

// provider implements backend.Accelerator.
type provider struct {
	ordinal   int
	precision Precision
	fallback  bool
	options   gpu.Options
}

func (*provider) Name() string { return "cuda" }

func (p *provider) Open() (backend.Device, error) {
	s, err := p.start()
	if p.fallback && errors.Is(err, ErrUnavailable) {
		return nil, backend.Decline(err)
	} else if err != nil {
		return nil, err
	}
	return opened{s}, nil
}

func (p *provider) start() (*gpu.Session, error) {
	if p.precision < Float32 || p.precision > BFloat16 {
		return nil, fmt.Errorf("the precision %d is not one of Float32, TF32, Float16 and BFloat16", p.precision)
	}
	context, err := gpu.Open(p.ordinal)
	if err != nil {
		return nil, err
	}
	options := p.options
	options.TF32 = p.precision != Float32 && context.Arch >= 80
	if p.precision == Float16 {
		options.Half = tensor.Float16
	} else if p.precision == BFloat16 && options.TF32 {
		options.Half, options.DriverOnly = tensor.BFloat16, true
	}
	return &gpu.Session{Context: context, Options: options}, nil
}

// opened implements backend.Device.
type opened struct{ *gpu.Session }

func (opened) Name() string { return "cuda" }

func (opened) Supports(n *ir.Node) bool {
	supports := bind.Lookup(n.Op).Supports
	return supports != nil && supports(n)
}

func (opened) Worthwhile(n *ir.Node) bool { return bind.Lookup(n.Op).Worthwhile }

func (d opened) Rewrite(g *ir.Graph) error {
	if d.Half != tensor.Undefined {
		return autocast.Graph(g, d.Half)
	}
	return nil
}

func (d opened) Prepare(n *ir.Node) (binding backend.Binding, err error) {
	err = d.WithCurrent(func(*driver.Caller) (err error) {
		binding, err = bind.Lookup(n.Op).Prepare(d.Session, n)
		return err
	})
	return binding, err
}

func (d opened) NewQueue() (backend.Queue, error) { return d.Session.NewQueue(move.NewCopy) }
