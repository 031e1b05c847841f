package memplan

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
)

func randomBuffers(rng *rand.Rand, count int) []Buffer {
	buffers := make([]Buffer, count)
	for i := range buffers {
		first := rng.IntN(count)
		buffers[i] = Buffer{Size: rng.IntN(4) * rng.IntN(1<<rng.IntN(20)), First: first, Last: first + rng.IntN(1+rng.IntN(count))}
	}
	return buffers
}

func checkDisjoint(t *testing.T, p *Pattern, buffers []Buffer) {
	t.Helper()
	if !p.Fits(buffers) || p.Size() < p.LowerBound() {
		t.Fatalf("a pattern of %d bytes, with a bound of %d, does not fit its buffers", p.Size(), p.LowerBound())
	}
	for i, a := range buffers {
		if p.Offset(i)%Alignment != 0 || p.Offset(i)+a.Size > p.Size() {
			t.Fatalf("%v is at %d in %d bytes", a, p.Offset(i), p.Size())
		}
		for j, b := range buffers[:i] {
			if max(a.First, b.First) <= min(a.Last, b.Last) && max(p.Offset(i), p.Offset(j)) < min(p.Offset(i)+a.Size, p.Offset(j)+b.Size) {
				t.Fatalf("%v at %d overlaps %v at %d", a, p.Offset(i), b, p.Offset(j))
			}
		}
	}
}

func TestLiveBuffersNeverOverlap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		count := 1 + rng.IntN(60)
		var pattern *Pattern
		var seen [][]Buffer
		for range 4 {
			seen = append(seen, randomBuffers(rng, count))
			pattern = Plan(pattern.Grow(seen[len(seen)-1]))
			for _, buffers := range seen {
				checkDisjoint(t, pattern, buffers)
			}
		}
	}
}

func TestACrowdIsPlannedInLittleMemory(t *testing.T) {
	buffers := make([]Buffer, 6000)
	for i := range buffers {
		buffers[i] = Buffer{64 << (i % 3), i, i + 2999}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p := Plan(buffers)
	runtime.ReadMemStats(&after)
	checkDisjoint(t, p, buffers)
	if bytes := after.TotalAlloc - before.TotalAlloc; p.Size() != p.LowerBound() || bytes > 4<<20 {
		t.Errorf("an arena of %d bytes, with a bound of %d, took %d bytes to plan", p.Size(), p.LowerBound(), bytes)
	}
}

func TestAChainNeedsOnlyItsLargestPair(t *testing.T) {
	var chain []Buffer
	for i, size := range []int{640, 6400, 64, 3200, 3200, 128} {
		chain = append(chain, Buffer{size, i, i + 1})
	}
	if p := Plan(chain); p.Size() != 7040 || p.LowerBound() != 7040 {
		t.Errorf("got %d bytes with a bound of %d", p.Size(), p.LowerBound())
	}
}

func TestCreepingSizesArePlannedSeldom(t *testing.T) {
	var pattern *Pattern
	plans := 0
	for length := 1; length <= 4096; length++ {
		if buffers := []Buffer{{Size: 3072 * length}}; !pattern.Fits(buffers) {
			pattern, plans = Plan(pattern.Grow(buffers)), plans+1
		}
	}
	if plans > 50 {
		t.Errorf("%d plans", plans)
	}
}

func TestCacheIsBoundedAndComparesWholeKeys(t *testing.T) {
	cache := NewCache(2)
	a, b, c := []Buffer{{Size: 64}, {Size: 8192}}, []Buffer{{Size: 8192}, {Size: 64}}, []Buffer{{Size: 64}}
	for _, buffers := range [][]Buffer{a, b, a, c, a, b} {
		checkDisjoint(t, cache.Plan(buffers), buffers)
	}
	if got := cache.Stats(); got != (CacheStats{Hits: 2, Misses: 4}) || len(cache.byHash) != 2 {
		t.Errorf("got %+v with %d entries", got, len(cache.byHash))
	}
	if cache.find(key{hash: cache.keyOf(a).hash, text: "a collision"}) != nil {
		t.Error("a key matched by its hash alone")
	}
}

func TestCacheIsSafeFromManyGoroutines(t *testing.T) {
	cache := NewCache(3)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 200 {
				if buffers := []Buffer{{Size: 64 * (1 + i%5)}}; !cache.Plan(buffers).Fits(buffers) {
					t.Error("got another key's pattern")
				}
			}
		})
	}
	group.Wait()
}
