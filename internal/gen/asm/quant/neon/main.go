// Command neon generates the arm64 kernels that convert between floats and bytes.
package main

import (
	"os"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

const step = 16 // elements

const scale, zero, flip, low, high V = 16, 17, 18, 19, 20

var values, spare = Vectors(0, 4), Vectors(4, 8)

type file struct {
	File
	floats, bytes, source R
}

// kernel runs body for each step.
func (f *file) kernel(name, doc string, before, body, after func()) {
	f.Kernel(name, "runJob", doc)
	f.floats, f.bytes, f.source = f.Variable("floats"), f.Variable("bytes"), f.Variable("source")
	for i, field := range []string{"scale", "zero", "flip", "low", "high"} {
		f.Broadcast(f.Field(field), scale+V(i))
	}
	f.Do(DUPByte, flip, flip)
	before()
	steps := f.Variable("count")
	f.Go("LSR", 4, steps)
	f.Repeat("steps", steps, func() {
		body()
		f.Go("ADD", 4*step, f.floats)
		f.Go("ADD", step, f.bytes)
		f.Go("ADD", step, f.source)
	})
	after()
	f.Go("RET")
}

func main() {
	f, nothing := new(file), func() {}
	f.kernel("quantizeF32U8NEON", "rounds floats to bytes.", func() { f.Do(DUPHalf, zero, zero) }, func() {
		f.Load(f.floats.At(0), values...)
		f.Apply(FDIV, values, scale)
		f.RoundToBytes(values, low, zero)
		f.storeBytes(values[0])
	}, nothing)

	f.kernel("dequantizeU8F32NEON", "turns bytes into floats.", nothing, func() {
		f.WidenBytes(UXTL, f.loadBytes(f.bytes, spare[0]), spare[1:], func(i int, words V) {
			f.Do(SUB, values[i], words, zero)
			f.Do(SCVTF, values[i], values[i])
		})
		f.Apply(FMUL, values, scale)
		f.Store(f.floats.At(0), values...)
	}, nothing)

	f.kernel("spanF32NEON", "widens low and high to hold some floats.", nothing, func() {
		f.Load(f.floats.At(0), values...)
		f.include(FMIN, low)
		f.include(FMAX, high)
	}, func() {
		f.Fold(FMIN, low, spare[0])
		f.Fold(FMAX, high, spare[0])
		f.Go("FMOVS", low, f.Field("low"))
		f.Go("FMOVS", high, f.Field("high"))
	})

	f.kernel("flipU8NEON", "copies bytes with some bits inverted.", nothing, func() {
		f.Store(f.bytes.At(0), f.loadBytes(f.source, values[0]))
	}, nothing)

	f.kernel("maxU8NEON", "keeps the larger of each two bytes.", nothing, func() {
		f.Do(UMAXBytes, values[0], f.loadBytes(f.source, values[0]), f.loadBytes(f.bytes, values[1]))
		f.storeBytes(values[0])
	}, nothing)
	f.Write(os.Args[1], "quant")
}

func (f *file) loadBytes(from R, to V) V {
	f.Load(from.At(0), to)
	f.Do(EOR, to, to, flip)
	return to
}

func (f *file) storeBytes(value V) {
	f.Do(EOR, value, value, flip)
	f.Store(f.bytes.At(0), value)
}

// include combines the values in pairs first, so that only one operation waits for the step before.
func (f *file) include(form *Form, bound V) {
	f.Do(form, spare[0], values[0], values[1])
	f.Do(form, spare[1], values[2], values[3])
	f.Do(form, spare[0], spare[0], spare[1])
	f.Do(form, bound, bound, spare[0])
}
