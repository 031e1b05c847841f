package quantized_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
)

func TestSharedWeightsArePackedOnceForEachZeroPoint(t *testing.T) {
	const side, layers = 512, 8
	c := mt.Case{Inputs: mt.Tensors{}, Weights: mt.Tensors{
		"w": mt.Of(slices.Repeat([]uint8{5}, side*side), side, side), "zero0": mt.Of([]uint8{2}), "zero1": mt.Of([]uint8{7}),
	}}
	for i := range layers {
		c.Inputs[fmt.Sprint("x", i)] = mt.Of(slices.Repeat([]uint8{1}, side), 1, side)
		c.Nodes = append(c.Nodes, mt.Node("MatMulInteger", fmt.Sprintf("x%d,w,,zero%d", i, i%2), fmt.Sprint("y", i), nil))
	}
	c.Outputs = "y0,y1,y2,y3,y4,y5,y6,y7"
	for name, got := range c.Run(t) {
		want := [2]int32{3 * side, -2 * side}[name[1]%2]
		mt.Close(t, name, got, mt.Of(slices.Repeat([]int32{want}, side), 1, side))
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s := mt.Must(session.New(c.Model()))
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > layers*side*side {
		t.Errorf("loading %d bytes of weights allocated %d", side*side, bytes)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
