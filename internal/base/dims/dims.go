// Package dims is arithmetic on dimensions and strides. Strides count elements. Functions that
// return a slice build it in dst, so a caller that keeps dst does not allocate.
package dims

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// maxCount leaves room to multiply by the largest element size, and to add two such sizes.
const maxCount = math.MaxInt / 32

// Count is the number of elements in a shape that has passed Check.
func Count(dims []int) int {
	count := 1
	for _, d := range dims {
		count *= d
	}
	return count
}

// Bound is Count with each 0 taken as 1, which bounds the product of any of the dimensions.
func Bound(dims []int) int {
	bound := 1
	for _, d := range dims {
		bound *= max(d, 1)
	}
	return bound
}

// Check returns the number of elements, and refuses negative dimensions and products that overflow.
func Check(dims []int) (int, error) {
	product, empty := uint(1), false
	for _, d := range dims {
		if d < 0 {
			return 0, fmt.Errorf("shape %v has a negative dimension", slices.Clone(dims))
		}
		empty = empty || d == 0
		high, low := bits.Mul(product, uint(max(d, 1)))
		if high != 0 || low > maxCount {
			return 0, fmt.Errorf("shape %v has too many elements", slices.Clone(dims))
		}
		product = low
	}
	if empty {
		return 0, nil
	}
	return int(product), nil
}

// Sized returns dst with length n and arbitrary contents.
func Sized(dst []int, n int) []int {
	if n <= cap(dst) {
		return dst[:n]
	}
	return make([]int, n, max(n, 4))
}

// Axis turns an axis that may count from the end into an index below rank.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for rank %d", axis, rank)
	}
	if axis < 0 {
		axis += rank
	}
	return axis, nil
}

// IsPermutation reports whether order holds each of 0..len(order)-1 once.
func IsPermutation(order []int) bool {
	var room [256]bool
	seen := room[:]
	if len(order) > len(room) {
		seen = make([]bool, len(order))
	}
	for _, axis := range order {
		if axis < 0 || axis >= len(order) || seen[axis] {
			return false
		}
		seen[axis] = true
	}
	return true
}

// Permute returns values in the given order. dst must not overlap values.
func Permute(dst, values, order []int) []int {
	dst = Sized(dst, len(order))
	for i, axis := range order {
		dst[i] = values[axis]
	}
	return dst
}

// Broadcast returns the shape that a and b broadcast to. dst may be a, but not b.
func Broadcast(dst, a, b []int) ([]int, error) {
	for i := 1; i <= min(len(a), len(b)); i++ {
		if x, y := a[len(a)-i], b[len(b)-i]; x != y && x != 1 && y != 1 {
			return dst, fmt.Errorf("shapes %v and %v do not broadcast", slices.Clone(a), slices.Clone(b))
		}
	}
	dst = Sized(dst, max(len(a), len(b)))
	for i := 1; i <= len(dst); i++ {
		d := 1
		if i <= len(a) {
			d = a[len(a)-i]
		}
		if i <= len(b) && d == 1 {
			d = b[len(b)-i]
		}
		dst[len(dst)-i] = d
	}
	return dst, nil
}

// BroadcastsTo reports whether from stretches to exactly the shape to.
func BroadcastsTo(from, to []int) bool {
	if len(from) > len(to) {
		return false
	}
	for i, d := range from {
		if d != 1 && d != to[len(to)-len(from)+i] {
			return false
		}
	}
	return true
}

// ClampAxis turns a bound that may count from the end into one in [0, rank].
func ClampAxis(axis, rank int) int {
	if axis < 0 {
		axis += rank
	}
	return min(max(axis, 0), rank)
}

// Transpose is Permute, where a nil order reverses the values as the operator does.
func Transpose(dst, values, order []int) []int {
	if order != nil {
		return Permute(dst, values, order)
	}
	dst = append(dst[:0], values...)
	slices.Reverse(dst)
	return dst
}

// Axes rewrites axes that may count from the end as indices below rank, and refuses repeats.
func Axes(axes []int, rank int) (err error) {
	for i := range axes {
		axes[i], err = Axis(axes[i], rank)
		if err != nil {
			return err
		}
		if slices.Contains(axes[:i], axes[i]) {
			return fmt.Errorf("axis %d is given twice", axes[i])
		}
	}
	return nil
}

// TransposeMatrices moves the first value to the place before the last if batch is set, and then swaps
// the last two if swap is. A single value stays as it is.
func TransposeMatrices(dst, values []int, batch, swap bool) []int {
	dst = append(dst[:0], values...)
	last := len(dst) - 1
	if batch && last > 0 {
		copy(dst, values[1:last])
		dst[last-1] = values[0]
	}
	if swap && last > 0 {
		dst[last-1], dst[last] = dst[last], dst[last-1]
	}
	return dst
}
