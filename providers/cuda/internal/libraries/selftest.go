package libraries

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// SelfTest is a small problem with a known answer, which shows that an installed library means what we think it does.
type SelfTest struct {
	// A and B count the operands' elements. Y is Rows×Columns.
	A, B, Rows, Columns int
	// Sum works out an element of Y before the epilogue.
	Sum func(a, b []float64, row, column int) float64
	// Plan plans the problem as a kernel would, with permission to fuse anything.
	Plan func(q *gpu.Queue, mode Mode, e Epilogue) (Call, error)
}

// Call is a planned use of a library.
type Call interface {
	// Scratch is the bytes that Run needs.
	Scratch() int
	// OnePass reports whether the library does the whole epilogue.
	OnePass() bool
	Run(q *gpu.Queue, o Operands, scratch param.Pointer) error
	// Release ends the hold on the library's plan.
	Release()
}

// run fails on a wrong answer. It only leaves an activation unfused if the library declines that, or has its own
// idea of it: a ReLU that loses NaN, as a hardware maximum does, or a rough GELU.
func (t *SelfTest) run(q *gpu.Queue, mode Mode) (fuses Fusion, err error) {
	x := t.newFixture(q, mode)
	try := func(e Epilogue, forgiven ...error) {
		if err != nil {
			return
		}
		onePass, failure := x.run(e)
		fuses &^= e.Fusion()
		if failure == nil && onePass {
			fuses |= e.Fusion()
		}
		if !slices.ContainsFunc(forgiven, func(kind error) bool { return errors.Is(failure, kind) }) {
			err = failure
		}
	}
	try(Epilogue{Bias: true, Residual: true})
	try(Epilogue{Bias: true, Activation: relu}, errDeclined)
	// The libraries' tanh may be the hardware's, which is no better than float16.
	if mode != Float32 {
		try(Epilogue{Bias: true, Residual: true, Activation: param.Activation{Kind: param.GeluTanhActivation}}, errDeclined, errWrong)
	}
	x.residual[1] = math.NaN()
	if fuses&Relu != 0 {
		try(Epilogue{Bias: true, Residual: true, Activation: relu}, errDeclined, errLostNaN)
	}
	return fuses, err
}

var (
	errDeclined = errors.New("no plan")
	errWrong    = errors.New("a wrong answer")
	errLostNaN  = errors.New("a NaN became a number")
)

type fixture struct {
	*SelfTest
	queue                      *gpu.Queue
	mode                       Mode
	a, b, bias, residual, sums []float64
}

// newFixture has numbers that float16 holds exactly, but in plain float32 ones that TF32 would round.
func (t *SelfTest) newFixture(q *gpu.Queue, mode Mode) *fixture {
	state := uint32(1)
	numbers := func(count int, unit float64) []float64 {
		values := make([]float64, count)
		for i := range values {
			state = state*1664525 + 1013904223
			values[i] = unit * (float64(state>>28) - 7.5)
		}
		return values
	}
	unit := 1.0 / 8
	if mode == Float32 {
		unit *= 1 + 1.0/(1<<12)
	}
	x := &fixture{
		SelfTest: t, queue: q, mode: mode, a: numbers(t.A, unit), b: numbers(t.B, 1.0/16),
		bias: numbers(t.Columns, 0.25), residual: numbers(t.Rows*t.Columns, 0.25),
	}
	for i := range x.residual {
		x.sums = append(x.sums, t.Sum(x.a, x.b, i/t.Columns, i%t.Columns))
	}
	return x
}

func (x *fixture) run(e Epilogue) (onePass bool, err error) {
	q := x.queue
	call, err := x.Plan(q, x.mode, e)
	defer call.Release()
	if err != nil {
		return false, fmt.Errorf("%w: %w", errDeclined, err)
	}
	// Y starts as NaN, which shows if the library reads it.
	y := slices.Repeat([]float64{math.NaN()}, len(x.sums))
	var image []byte
	var starts [5]int
	for i, values := range [...][]float64{x.a, x.b, y, x.bias, x.residual} {
		starts[i] = len(image)
		image = x.encode(image, values)
	}
	var block *header.Block
	block, err = q.Alloc(len(image) + call.Scratch())
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, block.Close()) }()
	if err := q.Copy(block.Base, unsafe.Pointer(&image[0]), len(image)); err != nil {
		return false, err
	}
	at := param.Pointer(uintptr(block.Base)).Add
	o := Operands{A: at(starts[0]), B: at(starts[1]), Y: at(starts[2]), Bias: at(starts[3])}
	if e.Residual {
		o.Residual = at(starts[4])
	}
	if err := errors.Join(call.Run(q, o, at(len(image))), q.Do(driver.StreamSynchronize, q.Stream)); err != nil {
		return false, err
	}
	if err := q.Copy(unsafe.Pointer(&image[0]), block.Base, len(image)); err != nil {
		return false, err
	}
	return call.OnePass(), x.compare(e, image[starts[2]:])
}

func (x *fixture) encode(image []byte, values []float64) []byte {
	for _, value := range values {
		if x.mode == Float16 {
			image = binary.LittleEndian.AppendUint16(image, minifloat.Float16.FromFloat64(value, false))
		} else {
			image = binary.LittleEndian.AppendUint32(image, math.Float32bits(float32(value)))
		}
	}
	return append(image, make([]byte, -len(image)&(workspaceAlignment-1))...)
}

func (x *fixture) decode(image []byte, i int) float64 {
	if x.mode == Float16 {
		return minifloat.Float16.Float64(binary.LittleEndian.Uint16(image[2*i:]))
	}
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(image[4*i:])))
}

func (x *fixture) compare(e Epilogue, y []byte) (err error) {
	tolerance := 4e-3
	if x.mode == Float32 {
		tolerance = 3e-5
	}
	for i, sum := range x.sums {
		want := sum + x.bias[i%x.Columns]
		if e.Residual {
			want += x.residual[i]
		}
		switch e.Fusion() {
		case Relu:
			want = max(want, 0)
		case GeluTanh:
			want *= (1 + math.Tanh(math.Sqrt(2/math.Pi)*(want+0.044715*want*want*want))) / 2
		}
		got := x.decode(y, i)
		switch {
		case math.IsNaN(want) && !math.IsNaN(got):
			err = errLostNaN
		case !math.IsNaN(want) && !(math.Abs(got-want) <= tolerance*(1+math.Abs(sum)+math.Abs(want))):
			return fmt.Errorf("%w: element %d is %.7g instead of %.7g", errWrong, i, got, want)
		}
	}
	return err
}
