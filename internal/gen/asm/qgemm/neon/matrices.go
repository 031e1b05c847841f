package main

import . "github.com/ortgo/ortgo/internal/gen/asm/arm64"

// matrixGroups multiplies with USMMLA, which takes 8 bytes of two rows and of two columns, and does twice the work of SDOT.
// Meanwhile a vector holds 2 by 2 sums. An odd last row is paired with itself, and its twin's sums are dropped.
func (t *tile) matrixGroups() {
	t.swapHalves()
	t.records("groups", groupSteps, func() {
		pairs, second, steps, columns := spare[:(t.rows+1)/2], spare[3], spare[4:6], spare[6:8]
		for half, zip := range []*Form{ZIP1[8], ZIP2[8]} {
			for i, pair := range pairs {
				t.Do(LDRQ, pair, t.rowStart[2*i], t.offset)
				t.Do(LDRQ, second, t.rowStart[min(2*i+1, t.rows-1)], t.offset)
				t.Do(zip, pair, pair, second)
			}
			for vector := range vectors {
				for i, step := range steps {
					t.Load(t.weights.At((2*half+i)*stepBytes+vector*VectorBytes), step)
				}
				t.Do(ZIP1[4], columns[0], steps[0], steps[1])
				t.Do(ZIP2[4], columns[1], steps[0], steps[1])
				for i, pair := range pairs {
					for j, two := range columns {
						t.Do(USMMLA, sums(2*i + j)[vector], pair, two)
					}
				}
			}
		}
	})
	t.swapHalves()
}

// swapHalves turns the vectors of each two rows into 2 by 2 blocks, or back.
func (t *tile) swapHalves() {
	for row := 0; row < t.rows; row += 2 {
		for vector, upper := range sums(row) {
			lower := sums(row + 1)[vector]
			t.Do(ZIP1[8], spare[0], upper, lower)
			t.Do(ZIP2[8], lower, upper, lower)
			t.Move(upper, spare[0])
		}
	}
}
