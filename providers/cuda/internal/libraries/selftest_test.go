package libraries_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

// expectReason checks why neither library is used, or with no text that both are.
func expectReason(t *testing.T, text string, options ...cuda.Option) {
	t.Helper()
	list, err := cuda.Libraries(options...)
	if err != nil || len(list) != 2 {
		t.Fatalf("got %v, %v", list, err)
	}
	for _, l := range list {
		if text == "" && (l.Err != nil || l.Version == "") || text != "" && !strings.Contains(fmt.Sprint(l.Err), text) {
			t.Errorf("got %+v, want the reason %q", l, text)
		}
	}
}

// On a GPU, this fails if a library is installed and cannot be used.
func TestInstalledLibrariesPassTheirSelfTests(t *testing.T) {
	cudatest.Need(t)
	for _, precision := range precisions {
		for _, l := range mt.Must(cuda.Libraries(cuda.WithPrecision(precision))) {
			if l.Err != nil && (l.Version != "" || !cudatest.Real()) {
				t.Errorf("%s %s at precision %d: %v", l.Name, l.Version, precision, l.Err)
			}
		}
	}
}

func TestRunnersAgreeToTheBit(t *testing.T) {
	for _, c := range []mt.Case{denseBlock(), convolutionBlock()} {
		for _, precision := range precisions {
			var first []uint32
			// Each session has runners of its own, and a runner's second run may be a recording.
			for range 2 {
				s := setup(precision).Open(t, c, 0)
				for range 3 {
					var bits []uint32
					for _, value := range mt.Must(s.Run(t.Context(), c.Values())) {
						y := ir.OperandOf(value.(*tensor.Tensor))
						for i := range y.Count() {
							bits = append(bits, math.Float32bits(float32(y.Float(i))))
						}
					}
					if first == nil {
						first = bits
					} else if !slices.Equal(bits, first) {
						t.Errorf("%s at precision %d gave other bits", c.Nodes[0].Op, precision)
					}
				}
			}
		}
	}
}

func TestSelfTestsRunOnce(t *testing.T) {
	steer(t, "nothing")
	expectReason(t, "")
	before := workDone()
	expectReason(t, "")
	if workDone() != before {
		t.Error("the libraries were tried again")
	}
}

func TestDriverOnlyLeavesTheLibrariesAlone(t *testing.T) {
	steer(t, "nothing")
	starts := func() int { return cudatest.Count("cublasLtCreate") + cudatest.Count("cudnnCreate") }
	before := starts()
	expectReason(t, "the options forbid it", cuda.WithoutLibraries())
	cudatest.Compare(t, denseBlock())
	cudatest.Compare(t, convolutionBlock())
	if starts() != before {
		t.Error("a library was started")
	}
}

func TestLibrariesThatFailTheirSelfTestsAreNotUsed(t *testing.T) {
	for figure, reason := range map[string]string{"libraries err": "a wrong answer", "libraries round": "a wrong answer", "libraries decline": "failed a self-test in float32"} {
		t.Run(figure, func(t *testing.T) {
			steer(t, figure)
			expectReason(t, reason)
			expect(t, cuda.Float32, denseBlock(), own)
			expect(t, cuda.Float32, convolutionBlock(), own)
		})
	}
}

func TestAnActivationThatIsDeclinedInTheSelfTestIsOnlyLeftUnfused(t *testing.T) {
	steer(t, "nothing")
	// The second problem of the self-test is the first with ReLU.
	happened := cudatest.Fail("cublasLtMatmulAlgoGetHeuristic", 1, 1)
	expectReason(t, "")
	if !happened() {
		t.Fatal("nothing was declined")
	}
	c, want := denseBlock(), workDone()
	want.cublas, want.epiloguePass = want.cublas+1, want.epiloguePass+1
	mt.Must(setup(cuda.Float32).Open(t, c, 0).Run(t.Context(), c.Values()))
	if workDone() != want {
		t.Errorf("the work done is %+v, want %+v", workDone(), want)
	}
}

func TestShortageOfMemoryIsNoVerdict(t *testing.T) {
	steer(t, "nothing")
	const everything = 16 << 30
	cudatest.Adjust("bytes", everything)
	expectReason(t, "out of memory")
	cudatest.Adjust("bytes", -everything)
	expectReason(t, "")
}

func TestAnyCallOfALibraryMayFail(t *testing.T) {
	steer(t, "nothing")
	for _, l := range []struct {
		c         mt.Case
		functions []string
	}{
		{denseBlock(), []string{
			"cublasLtCreate", "cublasLtMatmulDescCreate", "cublasLtMatmulDescSetAttribute", "cublasLtMatrixLayoutCreate",
			"cublasLtMatmulPreferenceCreate", "cublasLtMatmulPreferenceSetAttribute", "cublasLtMatmulAlgoGetHeuristic", "cublasLtMatmul",
		}},
		{convolutionBlock(), []string{
			"cudnnCreate", "cudnnSetStream", "cudnnBackendCreateDescriptor", "cudnnBackendSetAttribute", "cudnnBackendFinalize",
			"cudnnBackendGetAttribute", "cudnnBackendExecute",
		}},
	} {
		expectReason(t, "")
		want := l.c.Run(t)["y"+fmt.Sprint(len(l.c.Nodes)-1)].(*tensor.Tensor)
		for _, function := range l.functions {
			for skip, failed := 0, true; failed; skip += 1 + skip/8 {
				live, s := cudatest.Count("live"), setup(cuda.Float32).Open(t, l.c, 0)
				happened := cudatest.Fail(function, skip, 1)
				got, err := s.Run(t.Context(), l.c.Values())
				failed = happened()
				if err != nil || skip == 0 && !failed {
					t.Fatalf("call %d of %s: failed %v, error %v", skip, function, failed, err)
				}
				for _, value := range got {
					mt.Close(t, function, value, want)
				}
				if err := s.Close(); err != nil || cudatest.Count("live") != live {
					t.Fatalf("call %d of %s: closing gave %v and left %d objects", skip, function, err, cudatest.Count("live")-live)
				}
			}
		}
	}
}

func TestPlansAreCachedWithinABound(t *testing.T) {
	cudatest.NeedStandIn(t)
	c := convolution([]int{1, 4, 8}, []int{4, 4, 2}, nil)
	s := setup(cuda.Float32).Open(t, c, 0)
	planned := func(length int) bool {
		before := cudatest.Count("cuDNN heuristics")
		mt.Must(s.Run(t.Context(), mt.Case{Inputs: mt.Tensors{"x": mt.Random(rng, 1, 4, length)}}.Values()))
		return cudatest.Count("cuDNN heuristics") != before
	}
	if !planned(8) || !planned(9) || planned(8) {
		t.Error("shapes must be planned when they first come, and only then")
	}
	for length := range libraries.MaxIdlePlans {
		planned(10 + length)
	}
	if !planned(9) {
		t.Error("the cache has no bound")
	}
}
