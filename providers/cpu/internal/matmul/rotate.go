package matmul

import "github.com/ortgo/ortgo/providers/cpu/internal/vmath"

// Rotate turns pairs of elements, one for each cosine, and copies the rest. The pairs are neighbours
// if interleaved is set, and otherwise as far apart as there are pairs.
func Rotate[F vmath.Float](dst, x, cosines, sines []F, interleaved bool) {
	half := len(cosines)
	copy(dst[2*half:], x[2*half:])
	step, apart := 1, half
	if interleaved {
		step, apart = 2, 1
	}
	for i, cos := range cosines {
		a, b, sin := x[i*step], x[i*step+apart], sines[i]
		dst[i*step], dst[i*step+apart] = cos*a-sin*b, sin*a+cos*b
	}
}
