package forest

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/opspec/trees"
)

// A key is an unsigned integer that orders a feature's values, so that one comparison serves every
// type and test. Numbers lie strictly between these two, which stand for NaN.
const (
	lowestKey  = 0
	highestKey = math.MaxUint32
)

// column is a feature as some branches see it. One that NaN leaves in both directions has two columns.
type column struct {
	feature int
	missing uint32
}

// keyOf32 maps both zeros to one key.
func keyOf32(x float32) uint32 {
	bits := math.Float32bits(x)
	sign := uint32(int32(bits) >> 31)
	return (bits&^(1<<31) ^ sign) - sign + 1<<31
}

// keyOf64 ranks a value among the sorted thresholds of its feature, as it would not fit a key itself.
func keyOf64(thresholds []float64, x float64) uint32 {
	below, found := slices.BinarySearch(thresholds, x)
	if found {
		return uint32(2*below + 2)
	}
	return uint32(2*below + 1)
}

func sortedThresholds(e *trees.Ensemble) map[int][]float64 {
	all := map[int][]float64{}
	for i, b := range e.Branches {
		all[b.Feature] = append(append(all[b.Feature], b.Threshold), e.Sets[trees.Ref(i)]...)
	}
	for feature, values := range all {
		values = slices.DeleteFunc(values, math.IsNaN)
		slices.Sort(values)
		all[feature] = slices.Clone(slices.Compact(values))
	}
	return all
}

// bounds returns the largest key of the values below a threshold, and that of the values up to it.
func (f *Forest[T]) bounds(feature int, threshold float64) (below, atMost uint32) {
	if f.thresholds != nil {
		key := keyOf64(f.thresholds[feature], threshold)
		return key - 1, key
	}
	nearest := float32(threshold)
	switch key := keyOf32(nearest); {
	case float64(nearest) < threshold:
		return key, key
	case float64(nearest) > threshold:
		return key - 1, key - 1
	default:
		return key - 1, key
	}
}

// writeKeys converts up to a group of rows. Each column has a key for each lane, and column 0 is the leaves'.
func (f *Forest[T]) writeKeys(s *thread, keys []uint32, x []T, rows, features int) {
	*(*[lanes]uint32)(keys) = [lanes]uint32{}
	if len(f.columns) == 0 {
		return
	}
	if narrow, ok := any(&x[0]).(*float32); ok {
		s.keys = keyJob{keys: &keys[lanes], x: narrow, columns: &f.columns[0], count: len(f.columns), rows: rows, rowBytes: 4 * features}
		f.kernels.keys(&s.keys)
		return
	}
	for i, c := range f.columns {
		thresholds := f.thresholds[c.feature]
		for row := range rows {
			key := c.missing
			if value := float64(x[row*features+c.feature]); !math.IsNaN(value) {
				key = keyOf64(thresholds, value)
			}
			keys[(i+1)*lanes+row] = key
		}
	}
}
