package pool

// Work is counted in nanoseconds on one core, roughly.
const (
	smallestChunk   = 3_000   // below this, handing work over costs more than it saves
	largestChunk    = 200_000 // keeps cancellation prompt
	chunksPerThread = 4       // lets a thread that started late be helped
)

// Chunks says how many chunks to cut items into, given the estimated time for all of them on one core.
func (t *Team) Chunks(items int, nanoseconds float64) int {
	chunks := nanoseconds / largestChunk
	if len(t.threads) > 1 {
		chunks = max(chunks, min(nanoseconds/smallestChunk, float64(chunksPerThread*len(t.threads))))
	}
	return max(int(min(chunks, float64(items), 1<<30)), min(items, 1))
}

// Span is the range of items that falls to one of several equal chunks.
func Span(items, chunks, chunk int) (first, end int) {
	size, larger := items/chunks, items%chunks
	return chunk*size + min(chunk, larger), (chunk+1)*size + min(chunk+1, larger)
}

// Ranger is work on a range of independent items.
type Ranger interface {
	DoRange(first, end, thread int)
}

type rangeTask struct {
	work          Ranger
	items, chunks int
}

func (r *rangeTask) Do(chunk, thread int) {
	first, end := Span(r.items, r.chunks, chunk)
	r.work.DoRange(first, end, thread)
}

// Split runs work over [0, items), in as many chunks as its estimated time on one core is worth.
func (t *Team) Split(work Ranger, items int, nanoseconds float64) {
	if nanoseconds < 2*smallestChunk && items > 0 {
		work.DoRange(0, items, 0)
		return
	}
	t.ranges = rangeTask{work, items, t.Chunks(items, nanoseconds)}
	t.Run(&t.ranges, t.ranges.chunks)
}
