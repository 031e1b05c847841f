// Package radix sorts by integer keys in linear time, without comparing them.
package radix

import (
	"math"
	"math/bits"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// Item is a key, and the place of the element that it stands for.
type Item struct {
	Key   uint64
	Place int
}

// Signed is the key of a signed integer.
func Signed(x int64) uint64 { return uint64(x) ^ 1<<63 }

// Float is the key of a float. The two zeros are equal, and NaN is above all numbers.
func Float(x float64) uint64 {
	if math.IsNaN(x) {
		return math.MaxUint64
	}
	raw := int64(math.Float64bits(x))
	sign := raw >> 63
	return Signed((raw&math.MaxInt64 ^ sign) - sign)
}

// chunk is how many items are taken between two checks for cancellation.
const chunk = 4096

// Sort orders items by key, and keeps those with equal keys as they were. It overwrites spare, which is as
// long, and returns whichever of the two holds the result.
func Sort(team *pool.Team, items, spare []Item) []Item {
	var varying uint64
	for i, item := range items {
		team.PollAt(i)
		varying |= item.Key ^ items[0].Key
	}
	for varying != 0 {
		shift := uint(bits.TrailingZeros64(varying))
		distribute(team, spare, items, shift)
		items, spare, varying = spare, items, varying&^(0xff<<shift)
	}
	return items
}

// distribute sorts by eight bits of the keys.
func distribute(team *pool.Team, dst, src []Item, shift uint) {
	var next [256]int
	for from := 0; from < len(src); from += chunk {
		team.Poll()
		for _, item := range src[from:min(from+chunk, len(src))] {
			next[uint8(item.Key>>(shift&63))]++
		}
	}
	start := 0
	for digit, count := range &next {
		next[digit], start = start, start+count
	}
	for from := 0; from < len(src); from += chunk {
		team.Poll()
		for _, item := range src[from:min(from+chunk, len(src))] {
			digit := uint8(item.Key >> (shift & 63))
			dst[next[digit]] = item
			next[digit]++
		}
	}
}
