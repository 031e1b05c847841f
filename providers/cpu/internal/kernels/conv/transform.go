package conv

import (
	"math"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

//go:generate go -C ../../../../../internal/gen/asm run ./winograd ../../../providers/cpu/internal/kernels/conv
//go:generate go -C ../../../../../internal/gen/asm run ./winograd avx512 ../../../providers/cpu/internal/kernels/conv

// The stages of Winograd's method that multiply by a small matrix.
const (
	inputStage = iota
	filterStage
	outputStage
	stages
)

// tiling is Winograd's method along one axis: some outputs of a window from size() products.
type tiling struct {
	outputs, taps int
	matrices      [stages][][]float32
}

func (t *tiling) size() int { return t.outputs + t.taps - 1 }

// amplification is how much larger the outputs' errors are, as a root mean square, than those of the products.
func (t *tiling) amplification() float64 {
	var sum float32
	for _, row := range t.matrices[outputStage] {
		for i, weight := range row {
			sum += weight * weight * vmath.SumSquares(t.matrices[inputStage][i]) * vmath.SumSquares(t.matrices[filterStage][i])
		}
	}
	return math.Sqrt(float64(sum) / float64(t.outputs*t.taps))
}

const (
	largestTile    = 8
	transformLanes = 8 // kernels take channels in multiples of this
)

// transformJob applies a matrix to every channel of some lines: its columns meet the sources, and
// its rows go to targets that lie targetStride apart. Distances are in bytes.
type transformJob struct {
	sources      [largestTile]*float32
	target       *float32
	targetStride int
	width        int

	lines, sourceStep, targetStep int

	// For the output stage only.
	keep   int // rows to store
	finish kernelarg.Finish
}

// from spaces the sources evenly, stride elements apart. They must all be inside data.
func (j *transformJob) from(data []float32, count, stride int) {
	for i := range count {
		j.sources[i] = &data[i*stride]
	}
}

type transformSet [len(tilings)][stages]func(*transformJob)

var (
	transformSets  = withAssembly(map[isa.Set]*transformSet{isa.Portable: portableTransforms()})
	bestTransforms = isa.Pick(transformSets)
)

func (s *transformSet) apply(tiling, stage int, job *transformJob) {
	s[tiling][stage](kernelarg.OnStack(job))
}

func portableTransforms() *transformSet {
	var set transformSet
	for i := range set {
		for stage, matrix := range tilings[i].matrices {
			set[i][stage] = func(j *transformJob) { winogradF32Go(j, matrix, stage == outputStage) }
		}
	}
	return &set
}

func winogradF32Go(j *transformJob, matrix [][]float32, final bool) {
	if final {
		matrix = matrix[:j.keep]
	}
	var inputs [largestTile]float32
	for line := range j.lines {
		for channel := range j.width / 4 {
			for i := range matrix[0] {
				inputs[i] = *kernelarg.At(j.sources[i], line*j.sourceStep+4*channel)
			}
			for i, row := range matrix {
				var sum float32
				for k, coefficient := range row {
					if coefficient != 0 {
						sum += coefficient * inputs[k]
					}
				}
				offset := line*j.targetStep + i*j.targetStride + 4*channel
				if final {
					sum = j.finish.Apply(sum, channel, offset)
				}
				*kernelarg.At(j.target, offset) = sum
			}
		}
	}
}
