// Command neon generates the arm64 kernels of depthwise convolution and pooling, and their table.
package main

import (
	"fmt"
	"os"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

const (
	lanes      = 4
	tilePixels = 6
	tapBytes   = 16
)

// free are the vector registers that the largest tile's sums leave.
var free = Vectors(24, 32)

// kernel is a tile of pixels by vectors of channels. A ragged tile has one vector, of which it may use a part.
type kernel struct {
	*File
	operation       string
	pixels, vectors int
	ragged          bool

	in, out, pixelIn, pixelOut R
	inputStep, weightStep      R // between the taps of a run
	channel                    R // in bytes
	firstWeight                R
	tap, tapsEnd               R
	cursor, input, weights     R
	lanesUsed                  R // if ragged
}

func main() {
	f := new(File)
	table := ""
	for _, operation := range []string{"Weighted", "Quads", "Octets", "Sum", "Max"} {
		table += operation + ": {\n"
		for pixels := 1; pixels <= tilePixels; pixels++ {
			generate := func(width string, vectors int, ragged bool) string {
				name := fmt.Sprintf("stencilF32%s%dx%sNEON", operation, pixels, width)
				(&kernel{File: f, operation: operation, pixels: pixels, vectors: vectors, ragged: ragged}).generate(name)
				return name + ", "
			}
			table += "{" + generate("16", 4, false) + generate("8", 2, false)
			switch operation {
			case "Octets":
			case "Quads":
				table += generate("4", 1, false)
			default:
				table += generate("Ragged", 1, true)
			}
			table += "},\n"
		}
		table += "},\n"
	}
	f.Declare("var tilesNEON = [operations][][widths]func(*regionJob){\n%s}", table)
	f.Write(os.Args[1], "stencil")
}

// group is how many channels each output reads, or 0 if there are no weights.
func (k *kernel) group() int {
	return map[string]int{"Weighted": 1, "Quads": 4, "Octets": 8}[k.operation]
}

func (k *kernel) sums() []V { return Vectors(0, k.pixels*k.vectors) }

func (k *kernel) sumsOf(pixel int) []V { return k.sums()[pixel*k.vectors:][:k.vectors] }

func (k *kernel) generate(name string) {
	k.Kernel(name, "regionJob", "covers a region with tiles of its size.")
	lineIn, lineOut, width := k.Variable("in"), k.Variable("out"), k.Variable("width")
	k.pixelIn, k.pixelOut = k.Variable("pixelIn"), k.Variable("pixelOut")
	k.inputStep, k.weightStep = k.Variable("runInputStep"), k.Variable("runWeightStep")
	var tilesLeft R
	for _, r := range []*R{&k.in, &k.out, &k.channel, &k.firstWeight, &k.tap, &k.tapsEnd, &k.cursor, &k.input, &k.weights, &k.lanesUsed, &tilesLeft} {
		*r = k.Register()
	}
	k.Repeat("lines", k.Variable("lines"), func() {
		k.Get(lineIn, k.in)
		k.Get(lineOut, k.out)
		k.Repeat("tiles", k.Get(k.Field("tiles"), tilesLeft), func() {
			k.acrossChannels(width)
			k.Advance(k.in, "pixelIn", uint(k.pixels))
			k.Advance(k.out, "pixelOut", uint(k.pixels))
		})
		k.Advance(lineIn, "lineIn", 1)
		k.Advance(lineOut, "lineOut", 1)
	})
	k.Go("RET")
}

func (k *kernel) acrossChannels(width R) {
	k.Get("ZR", k.channel)
	top := k.NewLabel("channels")
	k.Place(top)
	if k.ragged {
		// Fewer than eight channels are left, so bit 2 says that they fill a vector.
		k.Go("SUB", k.channel, width, k.lanesUsed)
		k.Go("LSR", 2, k.lanesUsed)
	}
	k.reduce()
	k.finish()
	k.Go("ADD", k.vectors*VectorBytes, k.channel)
	k.Go("CMP", width, k.channel)
	k.Go("BLT", top)
}

// load reads some of the tile's vectors, from the given one on.
func (k *kernel) load(from R, first int, to ...V) {
	if k.ragged {
		k.LoadPart(from.At(0), k.lanesUsed, to...)
	} else {
		k.Load(from.At(first*VectorBytes), to...)
	}
}

// walk points the cursor to count places, a step apart.
func (k *kernel) walk(start, step R, count int, do func(i int)) {
	for i := range count {
		if i > 0 {
			k.Go("ADD", step, k.cursor)
		} else if start != k.cursor {
			k.Get(start, k.cursor)
		}
		do(i)
	}
}

func (k *kernel) reduce() {
	if sums := k.sums(); k.operation == "Max" {
		k.Broadcast(k.Field("lowest"), sums[0])
		for _, sum := range sums {
			k.Move(sum, sums[0])
		}
	} else {
		k.Clear(sums...)
	}
	k.Get(k.Field("taps"), k.tap)
	if k.group() > 0 {
		k.Go("ADD", k.channel, k.Get(k.Field("weights"), Temp), k.firstWeight)
	}
	switch k.operation {
	case "Weighted":
		k.IfElse(k.Field("strideTwo"), func() {
			k.eachTap("triplesEnd", func() { k.run(3, 2, k.inputStep) })
		}, func() {
			k.eachTap("triplesEnd", func() { k.run(3, 1, k.inputStep) })
			k.eachTap("pairsEnd", func() { k.run(2, 1, k.inputStep) })
		})
		k.eachTap("tapsEnd", func() { k.run(1, 1, k.pixelIn) })
	case "Quads", "Octets":
		k.eachTap("tapsEnd", k.grouped)
	case "Sum":
		k.eachTap("tapsEnd", func() { k.combine(FADD, k.input, k.pixelIn) })
	case "Max":
		k.eachTap("tapsEnd", func() { k.combine(FMAX, k.input, k.pixelIn) })
	}
}

// eachTap loops over the list of taps until the byte that a field points to.
func (k *kernel) eachTap(end string, body func()) {
	k.Go("CMP", k.Get(k.Field(end), k.tapsEnd), k.tap)
	k.Unless(func() {
		top := k.NewLabel("taps")
		k.Place(top)
		k.Go("LDP.P", k.tap.At(tapBytes), fmt.Sprintf("(%v, %v)", k.input, k.weights))
		k.Go("ADD", k.in, k.input)
		k.Go("ADD", k.channel, k.input)
		if k.group() > 0 {
			k.Go("ADD", k.firstWeight, k.weights)
		}
		body()
		k.Go("CMP", k.tapsEnd, k.tap)
		k.Go("BNE", top)
	}, "BEQ")
}

// run takes some taps that lie a step apart in the direction of the tile's pixels, which are stride
// steps apart. Each input is loaded once for all the pixels that it reaches.
func (k *kernel) run(taps, stride int, step R) {
	together := min(k.vectors, 2)
	weights := func(tap int) []V { return free[tap*together:][:together] }
	inputs := weights(taps)
	for first := 0; first < k.vectors; first += together {
		k.walk(k.weights, k.weightStep, taps, func(tap int) { k.load(k.cursor, first, weights(tap)...) })
		k.walk(k.input, step, (k.pixels-1)*stride+taps, func(position int) {
			k.load(k.cursor, first, inputs...)
			for pixel := range k.pixels {
				for i, tap := 0, position-pixel*stride; i < together && tap >= 0 && tap < taps; i++ {
					k.Do(FMLA, k.sumsOf(pixel)[first+i], inputs[i], weights(tap)[i])
				}
			}
		})
	}
}

// grouped is a small matrix product: each lane of an input meets every vector of its group.
func (k *kernel) grouped() {
	inputs, weights := free[:k.pixels], free[tilePixels:][:k.group()/lanes]
	for vector := range k.vectors {
		first := vector &^ (len(weights) - 1)
		k.walk(k.input, k.pixelIn, k.pixels, func(pixel int) { k.load(k.cursor, vector, inputs[pixel]) })
		k.Go("ADD", k.weightStep.Times(lanes), k.weights, k.cursor)
		k.walk([]R{k.weights, k.cursor}[vector-first], k.weightStep, lanes, func(lane int) {
			k.load(k.cursor, first, weights...)
			for i, weight := range weights {
				for pixel, input := range inputs {
					k.Do(FMLALane, k.sumsOf(pixel)[first+i], weight, input, lane)
				}
			}
		})
	}
}

// combine applies one value from memory to each sum. The pixels there are a step apart.
func (k *kernel) combine(form *Form, start, step R) {
	values := free[:k.vectors]
	k.walk(start, step, k.pixels, func(pixel int) {
		k.load(k.cursor, 0, values...)
		for i, sum := range k.sumsOf(pixel) {
			k.Do(form, sum, sum, values[i])
		}
	})
}

func (k *kernel) finish() {
	if k.operation == "Sum" {
		k.Broadcast(k.Field("scale"), free[0])
		k.Apply(FMUL, k.sums(), free[0])
	}
	k.Go("ADD", k.channel, k.out, k.input)
	if k.group() > 0 {
		k.If(k.Finish("Bias"), func() {
			k.Go("ADD", k.channel, Temp, k.cursor)
			k.load(k.cursor, 0, free[:k.vectors]...)
			for i, sum := range k.sums() {
				k.Do(FADD, sum, sum, free[i%k.vectors])
			}
		})
		k.If(k.Finish("Residual"), func() {
			k.Go("ADD", k.input, Temp, k.cursor)
			k.Go("SUB", k.Get(k.Field("out"), Temp), k.cursor)
			k.combine(FADD, k.cursor, k.pixelOut)
		})
		k.Clamp(k.sums(), free[0])
	}
	k.walk(k.input, k.pixelOut, k.pixels, func(pixel int) {
		if k.ragged {
			k.StorePart(k.cursor.At(0), k.lanesUsed, k.sumsOf(pixel)...)
		} else {
			k.Store(k.cursor.At(0), k.sumsOf(pixel)...)
		}
	})
}
