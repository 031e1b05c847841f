package pointwise

import (
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

// Rough times per element in nanoseconds, which decide when threads are worth waking.
const (
	costVector   = 0.05
	costSeries   = 0.4 // a vectorised transcendental function
	costScalar   = 0.6
	costMathCall = 15.0
)

// implementation is an operation for one element type.
type implementation struct {
	run       loop
	cost      float64
	predicate bool // the result is bool
}

type opTable map[primitive.Op]implementation

// Apply performs an operation. Floats narrower than float32 are computed in float32 and rounded back.
func (b *Builder) Apply(op primitive.Op, args ...Value) Value {
	dtype := b.Type(args[0])
	widened := make([]Value, len(args))
	for i, arg := range args {
		if b.Type(arg) != dtype {
			return b.fail(fmt.Errorf("the %s of %v and %v is not defined", op, dtype, b.Type(arg)))
		}
		widened[i] = b.Widen(arg)
	}
	wide := b.Type(widened[0])
	if result, composed := b.compose(op, widened[0]); composed {
		if b.Type(result) == tensor.Bool {
			return result
		}
		return b.Cast(result, dtype, convert.Rules{})
	}
	found, ok := opTables()[wide][op]
	switch {
	case !ok:
		return b.fail(fmt.Errorf("the %s of %v is not defined", op, dtype))
	case found.predicate:
		return b.emit(tensor.Bool, found.run, found.cost, widened...)
	}
	return b.Cast(b.emit(wide, found.run, found.cost, widened...), dtype, convert.Rules{})
}

// Widen converts a float that is narrower than float32 to float32, and leaves any other value alone.
func (b *Builder) Widen(x Value) Value {
	if convert.IsSmallFloat(b.Type(x)) {
		return b.Cast(x, tensor.Float32, convert.Rules{})
	}
	return x
}

// Activate applies an activation function.
func (b *Builder) Activate(f vmath.Activation, x Value) Value {
	wide := b.Widen(x)
	switch double := b.Type(x) == tensor.Float64; {
	case double && f.Kind == vmath.ActTanh:
		return b.Apply(tanh, x)
	case double && f.Kind == vmath.ActSigmoid:
		return b.Apply(sigmoid, x)
	case b.Type(wide) != tensor.Float32:
		return b.Map(f.Of, x)
	}
	cost := costSeries
	switch f.Kind {
	case vmath.ActRelu, vmath.ActClip, vmath.ActLeakyRelu, vmath.ActHardSigmoid, vmath.ActHardSwish, vmath.ActAffine:
		cost = costVector
	}
	return b.Cast(b.emit(tensor.Float32, activationLoop(f), cost, wide), b.Type(x), convert.Rules{})
}

// Map applies a function in double precision, one element at a time, and converts the result back.
func (b *Builder) Map(f func(float64) float64, x Value) Value {
	wide := b.Cast(b.Widen(x), tensor.Float64, convert.Rules{})
	return b.Cast(b.emit(tensor.Float64, mapLoop(f), costMathCall, wide), b.Type(x), convert.Rules{})
}

// Select picks yes where the condition is true, and no elsewhere.
func (b *Builder) Select(condition, yes, no Value) Value {
	dtype := b.Type(yes)
	run := selectLoop(dtype)
	if b.Type(condition) != tensor.Bool || b.Type(no) != dtype || run == nil {
		return b.fail(fmt.Errorf("%v cannot select between %v and %v", b.Type(condition), dtype, b.Type(no)))
	}
	return b.emit(dtype, run, 2*costVector, condition, yes, no)
}

// power is math.Pow with shorter ways to the common results.
func power[T float32 | float64](base, exponent T) T {
	x, y := float64(base), float64(exponent)
	_, narrow := any(base).(float32)
	switch {
	case y == 2:
		return base * base
	case narrow && x > 0 && x <= math.MaxFloat32 && math.Abs(y) <= math.MaxFloat32 && y != 0.5:
		return T(math.Exp(y * math.Log(x))) // its error is far below the last place of a float32
	}
	return T(math.Pow(x, y))
}
