package nbits

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/guard"
	"github.com/ortgo/ortgo/internal/isa"
)

// exactJob has small integers and powers of two, so that no order of summation rounds.
func exactJob(t *testing.T, random *rand.Rand, bits int) (job panelJob, depth int) {
	job = panelJob{blocks: 1 + random.IntN(3), words: 1 + random.IntN(4), hasZeros: random.IntN(2), zero: 3}
	size := 1 + job.hasZeros + job.words
	lines := guard.Make[[width]uint32](t, job.blocks*size)
	for i := range lines {
		for lane := range width {
			if lines[i][lane] = random.Uint32(); i%size <= job.hasZeros {
				floats(&lines[i])[lane] = float32(int(1) << random.IntN(3))
			}
		}
	}
	row, sums := guard.Make[float32](t, job.blocks*job.words*wordBits/bits), guard.Make[float32](t, job.blocks)
	for i := range row {
		row[i], sums[i%len(sums)] = float32(random.IntN(9)-4)/float32(int(1)<<(i*bits%halfBits)), float32(random.IntN(99))
	}
	job.lines, job.row, job.rowSums = &lines[0], &row[0], &sums[0]
	return job, len(row)
}

func TestPanelKernelsMatchTheirTwins(t *testing.T) {
	random, twins := rand.New(rand.NewPCG(1, 2)), kernelSets[isa.Portable]
	for _, name := range isa.Usable()[1:] {
		set := kernelSets[name]
		for trial := 0; trial < 60 && set != nil; trial++ {
			size := trial % len(set.dot)
			job, depth := exactJob(t, random, 2<<size)
			result := func(kernel func(*panelJob), rows int) []float32 {
				job, out := job, guard.Make[float32](t, rows*width)
				out[5], job.out = 7, &out[0]
				kernel(&job)
				return out
			}
			if got, want := result(set.dot[size], 1), result(twins.dot[size], 1); !slices.Equal(got, want) {
				t.Fatalf("%v, %d bits: products are %v, want %v", name, 2<<size, got, want)
			}
			if got, want := result(set.expand[size], depth), result(twins.expand[size], depth); !slices.Equal(got, want) {
				t.Fatalf("%v, %d bits: weights are %v, want %v", name, 2<<size, got, want)
			}
		}
	}
}
