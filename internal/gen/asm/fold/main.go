// Command fold generates the sum and the extremes of a run of uint8, int32, int64 or float64.
package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"github.com/ortgo/ortgo/internal/gen/asm/typed"
)

func main() {
	ConstraintExpr("amd64,!noasm")
	for _, t := range []typed.Type{typed.Uint8, typed.Int32, typed.Int64, typed.Float64} {
		fold("sum", t, t.Add)
		fold("smallest", t, t.Min)
		fold("largest", t, t.Max)
	}
	Generate()
}

func fold(name string, t typed.Type, combine func(a, b typed.Value) typed.Value) {
	element, doc := strings.ToLower(t.Name), "takes a run that is not empty."
	if element == "uint8" {
		element, doc = "uint32", "takes words of bytes, and gives a result for each place in a word."
	}
	typed.Begin(name+t.Name+"AVX2", fmt.Sprintf("func(x []%s) %[1]s", element), doc)
	x, n := Load(Param("x").Base(), GP64()), Load(Param("x").Len(), GP64())
	first := Mem{Base: x} // it changes no extreme, however often it is included
	if name == "sum" {
		first = typed.Bits(0)
	}
	neutral := t.Broadcast(first)
	total := typed.Do(VMOVAPS, neutral)
	typed.Loop(n, t.Size, typed.VectorBytes/t.Size, 8, func(steps []typed.Step) {
		var values []typed.Value
		for _, step := range steps {
			values = append(values, step.Load(x))
		}
		if mask := steps[0].Mask; mask != nil {
			values[0] = typed.Select(mask, values[0], neutral)
		}
		// In pairs, so that only one operation waits for the last turn.
		for len(values) > 1 {
			values = append(values[2:], combine(values[0], values[1]))
		}
		VMOVAPS(combine(total, values[0]), total)
	})
	result := combine(total, typed.Do(VPERMPD, total, U8(0x4e)))
	for _, order := range []U8{0x4e, 0xb1}[:8/t.Size] {
		result = combine(result, typed.Do(VPERMILPS, result, order))
	}
	place, err := ReturnIndex(0).Resolve()
	if err != nil {
		panic(err)
	}
	map[int]func(...Op){4: VMOVSS, 8: VMOVSD}[t.Size](result.AsX(), place.Addr)
	typed.Leave()
}
