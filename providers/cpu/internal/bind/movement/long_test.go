package movement_test

import (
	"slices"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

func TestNonZeroAndCompressAcrossBatches(t *testing.T) {
	const rows, columns = 3, 3001
	data, mask := make([]int64, rows*columns), make([]bool, rows*columns)
	var down, across, kept []int64
	for i := range data {
		if i%7 == 0 || i%64 == 63 || i > 8000 {
			data[i], mask[i] = int64(i+1)<<32, true
			down, across, kept = append(down, int64(i/columns)), append(across, int64(i%columns)), append(kept, data[i])
		}
	}
	x := mt.Of(data, rows, columns)
	single(0, "NonZero", "y", nil, x).Expect(t, mt.Of(slices.Concat(down, across), 2, len(down)))
	single(0, "Compress", "y", nil, x, mt.Of(mask, len(mask))).Expect(t, mt.Ints(kept...))
}

func TestUniqueOrdersNegativeIntegers(t *testing.T) {
	single(0, "Unique", "y,first,inverse,counts", nil, mt.Ints(300, -1, 1<<40, -1, 44, 300)).
		Expect(t, mt.Ints(-1, 44, 300, 1<<40), mt.Ints(1, 4, 0, 2), mt.Ints(2, 0, 3, 0, 1, 2), mt.Ints(2, 1, 2, 1))
}
