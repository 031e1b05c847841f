package dims

// An order lists a tensor's axes from outermost to innermost in memory. A nil order is row-major.

// Strides returns the strides of a tensor that is packed, with no gaps, in the given order.
func Strides(dst, dims, order []int) []int {
	dst = Sized(dst, len(dims))
	stride := 1
	for i := len(dims) - 1; i >= 0; i-- {
		axis := i
		if order != nil {
			axis = order[i]
		}
		dst[axis] = stride
		stride *= max(dims[axis], 1)
	}
	return dst
}

// Packed reports whether the strides address memory as those of Strides(dims, order) do.
func Packed(dims, strides, order []int) bool {
	stride := 1
	for i := len(dims) - 1; i >= 0; i-- {
		axis := i
		if order != nil {
			axis = order[i]
		}
		if dims[axis] != 1 && strides[axis] != stride {
			return Count(dims) == 0
		}
		stride *= dims[axis]
	}
	return true
}

// Order returns the axes by falling stride. Axes of size 1 and broadcast axes keep their place.
func Order(dst, dims, strides []int) []int {
	dst = Sized(dst, len(dims))
	for i := range dst {
		dst[i] = i
	}
	free := func(axis int) bool { return dims[axis] > 1 && strides[axis] != 0 }
	for i := range dst {
		for at, before := i, i-1; before >= 0 && free(i); before-- {
			if !free(before) {
				continue
			}
			if abs(strides[dst[before]]) >= abs(strides[dst[at]]) {
				break
			}
			dst[before], dst[at], at = dst[at], dst[before], before
		}
	}
	return dst
}

func abs(n int) int { return max(n, -n) }

// ChannelsLast returns the order (0, 2, ..., rank-1, 1), in which convolutions keep their tensors.
func ChannelsLast(dst []int, rank int) []int {
	dst = Sized(dst, rank)
	for i := range dst {
		dst[i] = i
	}
	if rank > 2 {
		copy(dst[1:], dst[2:])
		dst[rank-1] = 1
	}
	return dst
}

// BroadcastStrides returns the strides that read a tensor as one of a higher or equal rank.
func BroadcastStrides(dst, dims, strides []int, rank int) []int {
	dst = Sized(dst, rank)
	clear(dst)
	for i, d := range dims {
		if d != 1 {
			dst[rank-len(dims)+i] = strides[i]
		}
	}
	return dst
}

// Restride returns the strides that read a tensor as the shape to, which has as many elements,
// or false if that needs a copy.
func Restride(dst, dims, strides, to []int) ([]int, bool) {
	if Count(to) == 0 {
		return Strides(dst, to, nil), true
	}
	dst = Sized(dst, len(to))
	// Old axes join a run of evenly spaced elements until the next new axis divides it.
	old, run, step := len(dims)-1, 1, 1
	for i := len(to) - 1; i >= 0; i-- {
		for ; run%to[i] != 0; old-- {
			switch {
			case dims[old] == 1:
			case run == 1:
				run, step = dims[old], strides[old]
			case strides[old] == run*step:
				run *= dims[old]
			default:
				return dst, false
			}
		}
		dst[i] = step
		run, step = run/to[i], step*to[i]
	}
	return dst, true
}

// Extent returns the offsets of a tensor's lowest element and of the one after its highest.
func Extent(dims, strides []int) (low, high int) {
	for i, d := range dims {
		if d == 0 {
			return 0, 0
		}
		reach := (d - 1) * strides[i]
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high + 1
}

// Distinct is the number of different elements that strides reach, where those of 0 repeat one.
func Distinct(dims, strides []int) int {
	count := 1
	for axis, dim := range dims {
		if strides[axis] != 0 {
			count *= dim
		}
	}
	return count
}
