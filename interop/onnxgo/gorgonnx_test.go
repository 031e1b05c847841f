//go:build gorgonnx

// Gorgonia takes long to compile, hence the tag.

package onnxgo

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/owulveryck/onnx-go"
	"github.com/owulveryck/onnx-go/backend"
	"github.com/owulveryck/onnx-go/backend/x/gorgonnx"
	"github.com/stretchr/testify/assert"
	gorgonia "gorgonia.org/tensor"
)

// BenchmarkNetworks times one program on both backends, for each model in $ORTGO_NETWORKS, and fails if they disagree.
// A model takes one float32 input of a fixed shape. tools/models/onnxgo_networks.py writes some.
func BenchmarkNetworks(b *testing.B) {
	folder := os.Getenv("ORTGO_NETWORKS")
	paths, _ := filepath.Glob(filepath.Join(folder, "*.onnx"))
	if folder == "" || len(paths) == 0 {
		b.Fatal("set ORTGO_NETWORKS to a folder of models")
	}
	for _, path := range paths {
		b.Run(strings.TrimSuffix(filepath.Base(path), ".onnx"), func(b *testing.B) {
			file, err := os.ReadFile(path)
			must(b, err)
			var theirs, ours []float32
			b.Run("gorgonnx", func(b *testing.B) { theirs = measure(b, gorgonnx.NewGraph(), file) })
			b.Run("onnxgo", func(b *testing.B) { ours = measure(b, NewGraph(), file) })
			if theirs != nil && ours != nil {
				largest := math.Max(float64(slices.Max(theirs)), -float64(slices.Min(theirs)))
				assert.Len(b, ours, len(theirs))
				assert.InDeltaSlice(b, theirs, ours, 1e-4*largest)
			}
		})
	}
}

// measure returns the first run's output.
func measure(b *testing.B, graph backend.ComputationBackend, file []byte) []float32 {
	started := time.Now()
	model := onnx.NewModel(graph)
	must(b, model.UnmarshalBinary(file))
	input := model.GetInputTensors()[0].Clone().(gorgonia.Tensor)
	random, pixels := rand.New(rand.NewPCG(1, 2)), input.Data().([]float32)
	for i := range pixels {
		pixels[i] = random.Float32()
	}
	run := func() []float32 {
		must(b, model.SetInput(0, input))
		must(b, graph.Run())
		outputs, err := model.GetOutputTensors()
		must(b, err)
		return outputs[0].Data().([]float32)
	}
	first := slices.Clone(run())
	untilFirst := time.Since(started)
	b.ReportAllocs()
	for b.Loop() {
		run()
	}
	b.ReportMetric(untilFirst.Seconds()*1e3, "first-ms")
	return first
}
