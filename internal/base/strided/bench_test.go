package strided

import (
	"fmt"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// noise returns touched memory that holds no zero line, which some processors move faster than others.
func noise(bytes int) []byte {
	data := aligned.Make[byte](bytes)
	for i := range min(bytes, 251) {
		data[i] = byte(i + 1)
	}
	for done := 251; done < bytes; done *= 2 {
		copy(data[done:], data[:done])
	}
	return data
}

// yardstick is the plain operation on the same output that a Copy is compared with.
type yardstick struct {
	name string
	run  func(dst, src []byte)
}

var (
	plainCopy = yardstick{"copy", func(dst, src []byte) { copy(dst, src) }}
	// Go has no fast fill but clear, and zeros are a special case, so this is our own with whichever stores suit the size.
	plainFill = yardstick{"fill", func(dst, src []byte) {
		fill := kernels.fillRuns[2]
		if WorthStreaming(len(dst)) {
			fill = kernels.streamFill[2]
		}
		fill(&dst[0], &src[0], 1, 1, len(dst), &oneRun)
	}}
)

func percentile(times []time.Duration, p int) float64 {
	slices.Sort(times)
	return float64(times[(len(times)-1)*p/100])
}

// measure reports percentiles at 1 and 2 threads, and the median's ratio to the yardstick on one thread.
func measure(b *testing.B, name string, size int, dims, src []int, against yardstick) {
	b.Run(name, func(b *testing.B) {
		origin, length := extent(dims, src)
		to, from := noise(count(dims)*size), noise(max(length, count(dims))*size)
		for threads := 1; threads <= 2; threads++ {
			b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
				team := pool.NewTeam(threads)
				var c Copy
				c.Plan(team, size, dims, laidOut(dims, nil), src)
				var ours, plain []time.Duration
				for b.Loop() {
					start := time.Now()
					c.Run(team, unsafe.Pointer(&to[0]), unsafe.Pointer(&from[origin*size]))
					ours = append(ours, time.Since(start))
				}
				for range ours {
					start := time.Now()
					against.run(to, from)
					plain = append(plain, time.Since(start))
				}
				for _, p := range []int{50, 90, 99} {
					b.ReportMetric(percentile(ours, p)/1e3, fmt.Sprintf("p%d-µs", p))
				}
				b.ReportMetric(percentile(ours, 50)/percentile(plain, 50), "×"+against.name)
			})
		}
	})
}

func BenchmarkTransposeCube(b *testing.B) {
	for _, side := range []int{50, 100, 200, 500} {
		measure(b, fmt.Sprint(side), 4, []int{side, side, side}, []int{1, side * side, side}, plainCopy)
	}
}

func BenchmarkTransposeMatrix(b *testing.B) {
	for _, size := range sizes[:4] {
		for _, s := range [][2]int{{600, 700}, {1024, 1024}, {3001, 3001}, {4096, 4096}} {
			measure(b, fmt.Sprintf("%dB/%dx%d", size, s[0], s[1]), size, s[:], []int{1, s[0]}, plainCopy)
		}
	}
}

func BenchmarkChannels(b *testing.B) {
	const pixels = 240 * 320
	for _, size := range []int{1, 4} {
		for _, c := range []int{2, 3, 4, 6, 16, 64} {
			measure(b, fmt.Sprintf("%dB/%d/split", size, c), size, []int{c, pixels}, []int{1, c}, plainCopy)
			measure(b, fmt.Sprintf("%dB/%d/join", size, c), size, []int{pixels, c}, []int{1, pixels}, plainCopy)
		}
	}
}

func BenchmarkRuns(b *testing.B) {
	measure(b, "heads", 4, []int{12, 128, 64}, []int{64, 768, 1}, plainCopy)
	measure(b, "pixels", 1, []int{640, 480, 3}, []int{3, 1920, 1}, plainCopy)
	measure(b, "everyOther", 4, []int{3, 160, 160}, []int{320 * 320, 640, 2}, plainCopy)
	measure(b, "reversed", 4, []int{300, 300}, []int{300, -1}, plainCopy)
}

func BenchmarkExpand(b *testing.B) {
	measure(b, "inner", 4, []int{4096, 1024}, []int{1, 0}, plainFill)
	measure(b, "middle", 4, []int{256, 64, 256}, []int{256, 0, 1}, plainFill)
	measure(b, "alternate", 4, []int{16, 64, 8, 64, 8}, []int{0, 64, 0, 1, 0}, plainFill)
	measure(b, "alternateHuge", 4, []int{64, 64, 8, 64, 8}, []int{0, 64, 0, 1, 0}, plainFill)
	measure(b, "innerHuge", 4, []int{16384, 1000}, []int{1, 0}, plainFill)
	measure(b, "shortInner", 4, []int{1 << 18, 3}, []int{1, 0}, plainFill)
	measure(b, "shortRow", 4, []int{1 << 18, 3}, []int{0, 1}, plainFill)
}

func BenchmarkTiny(b *testing.B) {
	team, to, from := pool.NewTeam(2), noise(4000), noise(4000)
	dims, dst, src := []int{10, 10, 10}, []int{100, 10, 1}, []int{1, 100, 10}
	var c Copy
	c.Plan(team, 4, dims, dst, src)
	b.Run("plan", func(b *testing.B) {
		for b.Loop() {
			c.Plan(team, 4, dims, dst, src)
		}
	})
	b.Run("run", func(b *testing.B) {
		for b.Loop() {
			c.Run(team, unsafe.Pointer(&to[0]), unsafe.Pointer(&from[0]))
		}
	})
}
