package main

import (
	"fmt"
	"math"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

// spare are the vector registers that the tallest tile's sums leave.
var spare = Vectors(24, 32)

// tile generates the kernel for one height. SDOT takes signed bytes, so 128 is taken from the data,
// and the sums lack 128 times those of the weights. Packing measures that as the panel's centring.
// The kernel for one row must do without, so it also multiplies a row of zeros, and subtracts that.
type tile struct {
	*File
	rows     int
	matrices bool // for i8mm

	panel, out, addend, outStride R
	rowStart                      []R
	weights, places, taps         R
	offset, counter, cursor       R
	ahead, aheadStep              R
}

func sums(row int) []V { return Vectors(row*vectors, (row+1)*vectors) }

// multiplied counts the row of zeros too.
func (t *tile) multiplied() int { return max(t.rows, 2) }

func (t *tile) ofPanel(field string) string { return fmt.Sprintf("panel_%s(%v)", field, t.panel) }

func (t *tile) generate() {
	suffix := "NEONDot"
	if t.matrices {
		suffix = "NEONI8MM"
	}
	t.Kernel(fmt.Sprintf("gemmU8I8Tile%dx16%s", t.rows, suffix), "tileJob", fmt.Sprintf("multiplies by one panel in tiles of %d by 16.", t.rows))
	t.panel, t.out, t.addend, t.outStride = t.Variable("panel"), t.Variable("out"), t.Variable("addend"), t.Variable("outStride")
	t.taps, t.ahead, t.aheadStep = t.Variable("taps"), t.Variable("ahead"), t.Variable("aheadStep")
	t.rowStart, t.weights, t.places = t.Registers(t.rows), t.Register(), t.Register()
	t.offset, t.counter, t.cursor = t.Register(), t.Register(), t.Register()
	starts, data := t.Variable("rows"), t.Variable("data")
	t.Repeat("tiles", t.Variable("tiles"), func() {
		for _, row := range t.rowStart {
			t.Go("MOVD.P", starts.At(8), row)
			t.Go("ADD", data, row)
		}
		t.start()
		t.Get(t.ofPanel("weights"), t.weights)
		t.Get(t.ofPanel("places"), t.places)
		t.Go("ADD", t.panel, t.weights)
		t.Go("ADD", t.panel, t.places)
		if t.matrices {
			t.matrixGroups()
		} else {
			t.records("groups", groupSteps, t.group)
		}
		t.records("patches", patchSteps, t.patch)
		t.records("diagonals", 1, t.diagonal)
		for i := 0; i < vectors && t.rows == 1; i++ {
			t.Do(SUB, sums(0)[i], sums(0)[i], sums(1)[i])
		}
		t.finish()
		t.Advance(t.out, "outStride", uint(t.rows))
		t.If(t.addend, func() { t.Advance(t.addend, "outStride", uint(t.rows)) })
	})
	t.Go("RET")
}

// start sets the sums to what they need besides the products.
func (t *tile) start() {
	columns, zero := spare[:vectors], spare[vectors]
	each := func(field string, do func(sum, column V)) {
		t.Go("ADD", "$panel_"+field, t.panel, Temp)
		t.Load(Temp.At(0), columns...)
		for i, sum := range sums(0) {
			do(sum, columns[i])
		}
	}
	t.Load(t.Get(t.Field("offsets"), Temp).At(0), sums(0)...)
	t.Go("FMOVS", t.Field("zero"), zero)
	each("sums", func(sum, column V) { t.Do(MLSLane, sum, column, zero, 0) })
	if t.rows == 1 {
		t.Clear(sums(1)...)
		return
	}
	each("centring", func(sum, column V) { t.Do(SUB, sum, sum, column) })
	for i, sum := range Vectors(0, t.rows*vectors) {
		t.Move(sum, sums(0)[i%vectors])
	}
}

// nextPlace reads where a window starts in every row.
func (t *tile) nextPlace() {
	t.Go("LDPW.P", t.places.At(8), fmt.Sprintf("(%v, %v)", Temp, t.offset))
	t.Get(fmt.Sprintf("(%v)(%s)", t.taps, Temp.Times(8)), Temp)
	t.Go("ADD", Temp, t.offset)
}

// records loops over those of one kind, each of which has some steps of weights.
func (t *tile) records(kind string, steps int, body func()) {
	t.Times(kind, t.Get(t.ofPanel(kind), t.counter), func() {
		t.nextPlace()
		body()
		t.Go("PRFM", t.ahead.At(0), "PLDL2KEEP")
		t.Go("ADD", t.aheadStep, t.ahead)
		t.Go("ADD", steps*stepBytes, t.weights)
	})
}

// windows loads the record's bytes, made signed, for some rows from the given one on.
func (t *tile) windows(first int, to []V) {
	signs := spare[len(spare)-1]
	t.Do(SignBits, signs)
	for i, window := range to {
		if first+i == t.rows {
			t.Do(SignBits, window)
			continue
		}
		t.Do(LDRQ, window, t.rowStart[first+i], t.offset)
		t.Do(EOR, window, window, signs)
	}
}

func (t *tile) group() {
	windows, pair := spare[:t.multiplied()], spare[tileRows:]
	t.windows(0, windows)
	for step := range groupSteps {
		for first := 0; first < vectors; first += len(pair) {
			t.Load(t.weights.At(step*stepBytes+first*VectorBytes), pair...)
			for i, weights := range pair {
				for row, window := range windows {
					t.Do(SDOTLane, sums(row)[first+i], weights, window, step)
				}
			}
		}
	}
}

// patch takes three rows at a time, which leaves registers for the bytes that it picks.
func (t *tile) patch() {
	const together = 3
	picked, weights, picks := spare[together:], spare[6], spare[7]
	for first := 0; first < t.multiplied(); first += together {
		windows := spare[:min(together, t.multiplied()-first)]
		t.windows(first, windows)
		for vector := range vectors {
			t.Load(t.weights.At(stepBytes+vector*VectorBytes), picks)
			t.Load(t.weights.At(vector*VectorBytes), weights)
			for i, window := range windows {
				t.Do(TBL, picked[i], window, picks)
			}
			for i := range windows {
				t.Do(SDOT, sums(first + i)[vector], weights, picked[i])
			}
		}
	}
}

// diagonal widens the bytes as they are, so its panels have no centring.
func (t *tile) diagonal() {
	weights, window, halves := spare[:4], spare[4], spare[5:7]
	t.Get(t.weights, t.cursor)
	for half := range halves {
		t.Go("VLD2.P", t.cursor.At(2*VectorBytes), fmt.Sprintf("[V%d.H8, V%d.H8]", weights[2*half], weights[2*half+1]))
	}
	for tap := range 2 {
		if tap > 0 {
			t.nextPlace()
		}
		for row, start := range t.rowStart {
			t.Do(LDRQ, window, start, t.offset)
			for half, words := range halves {
				t.Do(UXTL[1][half], words, window)
				for quarter, form := range SMLAL {
					t.Do(form, sums(row)[2*half+quarter], words, weights[2*half+tap])
				}
			}
		}
	}
}

// eachRow points the cursor to the tile's rows in a matrix that is laid out like the output.
func (t *tile) eachRow(start R, do func(sums []V)) {
	t.Get(start, t.cursor)
	for row := range t.rows {
		do(sums(row))
		t.Go("ADD", t.outStride, t.cursor)
	}
}

func (t *tile) finish() {
	kind, bytes, done := t.counter, t.NewLabel("bytes"), t.NewLabel("finished")
	t.Go("CMP", "$const_Int32", t.Get(t.Field("kind"), kind))
	t.Unless(t.scale, "BEQ")
	t.Go("CMP", "$const_Bytes", kind)
	t.Go("BEQ", bytes)
	t.eachRow(t.out, func(sums []V) { t.Store(t.cursor.At(0), sums...) })
	t.Go("B", done)
	t.Place(bytes)
	t.If(t.addend, t.add)
	t.storeBytes()
	t.Place(done)
}

func (t *tile) scale() {
	factor, scale, bias, value := spare[0], spare[1], spare[2], spare[3]
	t.Go("FMOVS", t.Field("factor"), factor)
	t.Get(t.Field("scale"), t.cursor)
	t.Get(t.Field("bias"), Temp)
	for vector := range vectors {
		t.Load(t.cursor.At(vector*VectorBytes), scale)
		t.Load(Temp.At(vector*VectorBytes), bias)
		t.Do(FMULLane, scale, scale, factor, 0)
		for row := range t.rows {
			sum := sums(row)[vector]
			t.Do(SCVTF, value, sum)
			t.Move(sum, bias)
			t.Do(FMLA, sum, value, scale)
		}
	}
}

// broadcast loads fields into the first spare registers.
func (t *tile) broadcast(fields ...string) {
	for i, field := range fields {
		t.Broadcast(t.Field(field), spare[i])
	}
}

func (t *tile) add() {
	t.broadcast("firstWeight", "addendWeight", "sum", "firstLow", "firstHigh")
	firstWeight, addendWeight, constant, low, high := spare[0], spare[1], spare[2], spare[3], spare[4]
	all := Vectors(0, t.rows*vectors)
	t.Apply(FMAXNM, all, low)
	t.Apply(FMIN, all, high)
	bytes, first := spare[3], spare[4]
	reading := func(extend map[int]Halves) func() {
		return func() {
			t.eachRow(t.addend, func(sums []V) {
				t.Load(t.cursor.At(0), bytes)
				t.WidenBytes(extend, bytes, spare[5:], func(i int, second V) {
					t.Do(SCVTF, second, second)
					t.Do(FRINTN, first, sums[i])
					t.Move(sums[i], constant)
					t.Do(FMLA, sums[i], second, addendWeight)
					t.Do(FMLA, sums[i], first, firstWeight)
				})
			})
		}
	}
	t.IfElse(t.Field("addendSigned"), reading(SXTL), reading(UXTL))
}

func (t *tile) storeBytes() {
	t.broadcast("outLow", "outHigh", "outFlip", "outZero")
	zero, floor := spare[3], spare[4]
	t.Splat(t.Constants(Temp), math.Float32bits(-math.MaxUint8), floor)
	t.eachRow(t.out, func(sums []V) {
		t.RoundToBytes(sums, floor, zero)
		for i, form := range []*Form{UMAXBytes, UMINBytes, EOR} {
			t.Apply(form, sums[:1], spare[i])
		}
		t.Store(t.cursor.At(0), sums[0])
	})
}
