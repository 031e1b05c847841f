package qgemm

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

func BenchmarkLayer(b *testing.B) {
	for _, c := range []struct {
		side, window, stride, groups, depth, columns int
		result                                       string
	}{
		{11, 1, 1, 1, 384, 1536, "floats"}, {1, 1, 1, 1, 2048, 16384, "floats"}, {14, 1, 1, 1, 1024, 256, "bytes"},
		{56, 1, 1, 1, 64, 256, "bytes"}, {56, 1, 1, 1, 64, 256, "added"}, {28, 1, 1, 1, 128, 512, "added"}, {14, 1, 1, 1, 256, 1024, "added"},
		{56, 3, 1, 1, 64, 64, "bytes"}, {28, 3, 1, 1, 128, 128, "bytes"}, {14, 3, 1, 1, 256, 256, "bytes"}, {7, 3, 1, 1, 512, 512, "bytes"},
		{112, 7, 2, 1, 3, 64, "bytes"}, {112, 1, 1, 1, 16, 96, "bytes"}, {56, 3, 1, 144, 1, 144, "bytes"}, {112, 3, 1, 32, 1, 32, "bytes"},
		{14, 3, 1, 384, 1, 384, "bytes"},
	} {
		b.Run(fmt.Sprintf("side%d/window%d/%dto%d/%s", c.side, c.window, c.groups*c.depth, c.columns, c.result), func(b *testing.B) {
			axis := window.Axis{In: c.side * c.stride, Out: c.side, Kernel: c.window, Stride: c.stride, Dilation: 1, PadBefore: c.window / 2}
			s := Shape{Columns: c.columns, Groups: c.groups, Depth: c.depth, Taps: c.window * c.window, Adjacent: 1}
			if c.groups == 1 {
				s.Adjacent = c.window
			}
			random, outputs := rand.New(rand.NewPCG(1, 2)), c.side*c.side*c.columns
			p := problem{batch: 1, axes: []window.Axis{axis, axis}, data: aligned.Make[byte](axis.In * axis.In * c.groups * c.depth)}
			p.source = Source{Shape: s, Data: make([]byte, s.Taps*c.depth*c.columns), ColumnStride: s.Taps * c.depth, DepthStride: s.Taps, Signed: true}
			for i := range p.source.Data {
				p.source.Data[i] = normalByte(random, 20)
			}
			unit := Rounding{Code: quant.Code{Scale: 1}}
			e := &Epilogue{Kind: Bytes, Result: unit, Sum: unit, Addend: unit.Code}
			if c.result == "floats" {
				e.Kind = Float32
			}
			e.SetColumns(c.columns, nil, nil, nil)
			plan := p.plan(b, pool.NewTeam(1), e, aligned.Alloc(outputs*e.Kind.Size()))
			if c.result == "added" {
				plan.Addend = plan.Out
			}
			fastest := time.Hour
			for b.Loop() {
				start := time.Now()
				plan.Run()
				fastest = min(fastest, time.Since(start))
			}
			b.ReportMetric(float64(fastest.Nanoseconds())/1e3, "best-µs")
			b.ReportMetric(2*float64(outputs)*float64(s.Taps*c.depth)/float64(fastest), "best-Gop/s")
		})
	}
}
