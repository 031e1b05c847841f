package arm64

// Fold leaves the combination of a vector's four lanes in each of them.
func (f *File) Fold(form *Form, value, spare V) {
	for _, bytes := range []int{8, 4} {
		f.Do(EXT, spare, value, value, bytes)
		f.Do(form, value, value, spare)
	}
}

// WidenBytes turns 16 bytes into four vectors of int32 by UXTL or SXTL, and hands each to use in
// the second of two spare registers.
func (f *File) WidenBytes(extend map[int]Halves, bytes V, spare []V, use func(quarter int, words V)) {
	for quarter := range 4 {
		if quarter%2 == 0 {
			f.Do(extend[1][quarter/2], spare[0], bytes)
		}
		f.Do(extend[2][quarter%2], spare[1], spare[0])
		use(quarter, spare[1])
	}
}

// RoundToBytes rounds four vectors of floats, adds the int16 of zero, and saturates them to unsigned
// bytes in the first. NaN becomes floor, which must be low enough to end as 0.
func (f *File) RoundToBytes(values []V, floor, zero V) {
	f.Apply(FMAXNM, values, floor)
	for i, value := range values {
		f.Do(FCVTNS, value, value)
		f.Do(SQXTN[i%2], values[i&^1], value)
	}
	for half := range 2 {
		f.Do(SQADD[2], values[2*half], values[2*half], zero)
		f.Do(SQXTUN[half], values[0], values[2*half])
	}
}

// Interleave shuffles lanes of the given size from the first half of some vectors with those from the
// second. As many rounds of it as halve their number to one transpose a square.
func (f *File) Interleave(laneBytes int, to, from []V) {
	half := len(from) / 2
	for i := range half {
		f.Do(ZIP1[laneBytes], to[2*i], from[i], from[half+i])
		f.Do(ZIP2[laneBytes], to[2*i+1], from[i], from[half+i])
	}
}
