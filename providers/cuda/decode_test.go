package cuda_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// BenchmarkDecode times one token of the decoder that ORTGO_TEST_DECODER names, with its logits brought to the host.
// The caches must be float32, with their heads and sizes declared. Sequences start again at 512 tokens.
func BenchmarkDecode(b *testing.B) {
	const longest = 512
	path := os.Getenv("ORTGO_TEST_DECODER")
	if path == "" || !cudatest.Real() {
		b.Skip("it needs a GPU, and a model in ORTGO_TEST_DECODER")
	}
	s := mt.Must(session.Open(path, session.WithProviders(cuda.New())))
	defer s.Close()
	var options []session.RunOption
	start := map[string]*tensor.Tensor{"input_ids": mt.Of([]int64{1}, 1, 1)}
	for _, in := range s.Inputs() {
		if rest, ok := strings.CutPrefix(in.Name, "past_key_values"); ok {
			options = append(options, session.WithState("present"+rest, in.Name))
			start[in.Name] = mt.Of([]float32{}, 1, in.Type.Dims[1].Size, 0, in.Type.Dims[3].Size)
		}
	}
	r := mt.Must(s.NewRunner(options...))
	defer r.Close()
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	ones := slices.Repeat([]int64{1}, longest)
	for held := 0; b.Loop(); held = (held + 1) % longest {
		if held == 0 {
			for name, value := range start {
				check(r.Bind(name, value))
			}
		}
		check(r.Bind("attention_mask", mt.Of(ones[:held+1], 1, held+1)))
		check(r.Run(b.Context()))
	}
}
