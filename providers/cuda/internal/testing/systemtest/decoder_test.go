package systemtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/backend"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const decoderLayers, vocabulary = 2, 24

// fourBitDecoder is laid out as onnxruntime-genai's builder does it.
func fourBitDecoder(batch int) mt.Case {
	const width, size, microsoft = 32, 8, "com.microsoft."
	rng := rand.New(rand.NewPCG(1, 2))
	bytes, toInt32 := cudatest.Integers[uint8], mt.Attrs{"to": int(tensor.Int32)}
	c := mt.Case{
		Inputs: mt.Tensors{"ids": mt.Of(make([]int64, batch), batch, 1), "mask": mt.Of(make([]int64, batch), batch, 1)},
		Weights: mt.Tensors{
			"one": mt.Ints(1), "second": mt.Of([]int64{1}), "gain": mt.Random(rng, width), "cos": cudatest.Uniform(rng, -1, 1, 99, size/2), "sin": cudatest.Uniform(rng, -1, 1, 99, size/2),
			"table": bytes(rng, 0, 255, vocabulary, width/2), "steps": cudatest.Uniform(rng, 0.1, 0.2, vocabulary, 1),
		},
		Nodes: nodes{
			mt.Node("ReduceSum", "mask,one", "lengths", nil), mt.Node("Sub", "lengths,one", "less", nil), mt.Node("Cast", "less", "last", toInt32),
			mt.Node("Shape", "mask", "shape", nil), mt.Node("Gather", "shape,second", "columns", nil), mt.Node("Cast", "columns", "total", toInt32),
			mt.Node(microsoft+"GatherBlockQuantized", "table,ids,steps", "x0", mt.Attrs{"block_size": width}),
		},
		Outputs: "logits",
	}
	dense := func(in, out string, columns int) {
		c.Weights[out+".w"], c.Weights[out+".s"] = bytes(rng, 0, 255, columns, 1, width/2), cudatest.Uniform(rng, 0.02, 0.04, columns)
		attrs := mt.Attrs{"K": width, "N": columns, "bits": 4, "block_size": width}
		c.Nodes = append(c.Nodes, mt.Node(microsoft+"MatMulNBits", in+","+out+".w,"+out+".s", out, attrs))
	}
	for layer := range decoderLayers {
		named := strings.NewReplacer("#", fmt.Sprint(layer), "+", fmt.Sprint(layer+1)).Replace
		c.Inputs[named("past_k#")], c.Inputs[named("past_v#")] = mt.Random(rng, batch, 2, 0, size), mt.Random(rng, batch, 2, 0, size)
		c.Outputs += named(",k#,v#")
		dense(named("x#"), named("qkv#"), 8*size)
		c.Nodes = append(c.Nodes,
			mt.Node(microsoft+"GroupQueryAttention", named("qkv#,,,past_k#,past_v#,last,total,cos,sin"), named("a#,k#,v#"), mt.Attrs{"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}),
			mt.Node(microsoft+"SkipSimplifiedLayerNormalization", named("a#,x#,gain"), named("x+"), nil))
	}
	dense(fmt.Sprint("x", decoderLayers), "logits", vocabulary)
	return c
}

// inFloat16 converts every float of a case.
func inFloat16(c mt.Case) mt.Case {
	for _, tensors := range []mt.Tensors{c.Inputs, c.Weights} {
		for name, t := range tensors {
			if t.DType() == tensor.Float32 {
				tensors[name] = cudatest.Halved(t)
			}
		}
	}
	return c
}

// twins runs a decoder on the GPU and on the CPU, each carrying its own caches.
type twins struct {
	setup    cudatest.Setup
	gpu, cpu *session.Runner
	names    []string
}

func newTwins(t *testing.T, setup cudatest.Setup, c mt.Case, more ...session.RunOption) twins {
	backend.Poison.Store(true)
	defer backend.Poison.Store(false)
	names := strings.Split(c.Outputs, ",")
	for _, cache := range names[1:] {
		more = append(more, session.WithState(cache, "past_"+cache))
	}
	gpu := mt.Must(setup.Open(t, c, 0).NewRunner(more...))
	for name, value := range c.Inputs {
		succeed(t, gpu.Bind(name, value))
	}
	return twins{setup, gpu, c.Runner(t, more...), names}
}

// bind gives each sequence some tokens, after which it has the length given. The mask is as wide as the longest.
func (w twins) bind(t *testing.T, token int64, tokens int, lengths ...int) {
	width := slices.Max(lengths)
	mask := make([]int64, len(lengths)*width)
	for i := range mask {
		if i%width < lengths[i/width] {
			mask[i] = 1
		}
	}
	for _, r := range []*session.Runner{w.gpu, w.cpu} {
		succeed(t, r.Bind("ids", mt.Of(slices.Repeat([]int64{token}, len(lengths)*tokens), len(lengths), tokens)), r.Bind("mask", mt.Of(mask, len(lengths), width)))
	}
}

func (w twins) step(t *testing.T, tokens int, lengths ...int) {
	t.Helper()
	w.bind(t, int64(lengths[0]*7%vocabulary), tokens, lengths...)
	succeed(t, w.gpu.Run(t.Context()), w.cpu.Run(t.Context()))
	for _, name := range w.names {
		got, want := mt.Must(w.gpu.Output(name)).(*tensor.Tensor), mt.Must(w.cpu.Output(name)).(*tensor.Tensor)
		w.setup.Close(t, fmt.Sprint(name, " at ", lengths), mt.Must(got.Clone()), want)
	}
}

func TestOnlyADecodersLengthsStayOnTheHost(t *testing.T) {
	steps := placed(cudatest.Setup{}.Open(t, fourBitDecoder(1), 0))
	if _, rest, _ := strings.Cut(steps, "GatherBlockQuantized@cuda"); rest == "" || strings.Contains(rest, "@cpu") || strings.Contains(rest, "ToHost") {
		t.Errorf("the steps are %s", steps)
	}
}

func TestAGrowingCacheReplaysOneGraph(t *testing.T) {
	half := cudatest.Setup{Precision: cuda.Float16}
	t.Run("float32", func(t *testing.T) { expectOneGraph(t, newTwins(t, cudatest.Setup{}, fourBitDecoder(1))) })
	t.Run("float32 in float16", func(t *testing.T) { expectOneGraph(t, newTwins(t, half, fourBitDecoder(1))) })
	t.Run("float16", func(t *testing.T) { expectOneGraph(t, newTwins(t, half, inFloat16(fourBitDecoder(1)))) })
}

func expectOneGraph(t *testing.T, w twins) {
	const prompt, tokens, warm = 20, 18, 3
	w.step(t, prompt, prompt)
	for length := prompt + 1; length <= prompt+warm; length++ {
		w.step(t, 1, length)
	}
	count := func(what string) int {
		if cudatest.Real() {
			return 0
		}
		return cudatest.Count(what)
	}
	replays, launches, recordings, uploaded := w.gpu.Stats().Replays, count("cuLaunchKernel"), count("cuStreamBeginCapture_v2"), count("uploaded")
	for length := prompt + warm + 1; length <= prompt+tokens; length++ {
		w.bind(t, 3, 1, length)
		succeed(t, w.gpu.Run(t.Context()), w.cpu.Run(t.Context()))
		w.setup.Close(t, "logits", mt.Must(w.gpu.Output("logits")), mt.Must(w.cpu.Output("logits")).(*tensor.Tensor))
	}
	if got := w.gpu.Stats().Replays - replays; got != tokens-warm || count("cuLaunchKernel") != launches || count("cuStreamBeginCapture_v2") != recordings {
		t.Errorf("%d tokens took %d replays and %d other launches", tokens-warm, got, count("cuLaunchKernel")-launches)
	}
	if each := (count("uploaded") - uploaded) / (tokens - warm); each > 64 {
		t.Errorf("%d bytes went to the GPU for each token", each)
	}
	// The cache now outgrows its memory.
	for length := prompt + tokens + 1; length < 2*prompt+5; length++ {
		w.step(t, 1, length)
	}
}

func TestACacheSurvivesRewindingAndFailedRuns(t *testing.T) {
	for _, options := range [][]session.RunOption{nil, {session.WithTimings()}} {
		w := newTwins(t, cudatest.Setup{}, fourBitDecoder(2), options...)
		w.step(t, 5, 5, 3)
		for length := 6; length < 10; length++ {
			w.step(t, 1, length, length-2)
		}
		for _, lengths := range [][]int{{10, 8}, {4, 2}} {
			w.bind(t, vocabulary, 1, lengths...)
			if err := w.gpu.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "out of range") {
				t.Fatalf("a bad token gives %v", err)
			}
		}
		w.step(t, 1, 10, 8)
		w.step(t, 1, 4, 9)
		w.step(t, 2, 6, 11)
	}
}
