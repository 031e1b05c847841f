package dims

import (
	"errors"
	"fmt"
	"slices"
)

// Product returns the shape of a·b by NumPy's rules. dst overlaps neither.
func Product(dst, a, b []int) ([]int, error) {
	if len(a) == 0 || len(b) == 0 {
		return dst, errors.New("a scalar is not a matrix")
	}
	if columns, rows := a[len(a)-1], b[max(len(b)-2, 0)]; columns != rows {
		return dst, fmt.Errorf("the left operand has %d columns, but the right has %d rows", columns, rows)
	}
	dst, err := Broadcast(dst, a[:max(len(a)-2, 0)], b[:max(len(b)-2, 0)])
	if len(a) > 1 {
		dst = append(dst, a[len(a)-2])
	}
	if len(b) > 1 {
		dst = append(dst, b[len(b)-1])
	}
	return dst, err
}

// Reshape completes a requested shape, in which -1 is inferred and 0, unless allowZero is set, is
// the old size. dst overlaps neither.
func Reshape(dst, from, request []int, allowZero bool) ([]int, error) {
	dst = append(dst[:0], request...)
	inferred := -1
	for i, d := range dst {
		switch {
		case d == -1 && inferred < 0:
			inferred, dst[i] = i, 1
		case d == 0 && !allowZero && i < len(from):
			dst[i] = from[i]
		case d < 0 || d == 0 && !allowZero:
			return dst, fmt.Errorf("%v is not a valid shape for %v", slices.Clone(request), slices.Clone(from))
		}
	}
	count, err := Check(dst)
	if inferred >= 0 && count > 0 {
		dst[inferred] = Count(from) / count
	}
	if err != nil || Count(dst) != Count(from) || inferred >= 0 && count == 0 {
		return dst, fmt.Errorf("cannot reshape %v to %v", slices.Clone(from), slices.Clone(request))
	}
	return dst, nil
}
