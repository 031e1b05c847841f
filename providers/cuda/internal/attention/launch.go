package attention

import (
	"embed"
	"fmt"
	"math/bits"

	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

//go:embed ptx
var ptx embed.FS

// tiling is a kernel whose blocks each take a tile of queries, for heads up to a size.
type tiling struct {
	kernel                     *gpu.Kernel
	size, queries, sharedBytes int
}

func tileBytes(rows, columns, element int) int { return rows * (columns*element + chunkBytes) }

func tensorTilings(name string, element int) (list []tiling) {
	module := gpu.NewModule(ptx, name)
	for _, size := range []int{32, 64, 128} {
		kernel := module.Kernel(fmt.Sprintf("attend_%s_%d", name, size))
		list = append(list, tiling{kernel, size, tensorQueries, tileBytes(tensorQueries+2*tileKeys, size, element)})
	}
	return list
}

func fmaTilings(queries int, sizes ...int) (list []tiling) {
	for _, size := range sizes {
		keys := tileKeys
		if size > fmaFullSize {
			keys /= 2
		}
		kernel := fmaModule.Kernel(fmt.Sprintf("attend_fma_%dx%d", size, queries))
		list = append(list, tiling{kernel, size, queries, tileBytes(queries+2*keys, size, 4) + tileBytes(queries, keys, 4)})
	}
	return list
}

var (
	halfTiles, tf32Tiles = tensorTilings("half", 2), tensorTilings("tf32", 4)

	fmaModule             = gpu.NewModule(ptx, "fma")
	shortTiles, tallTiles = fmaTilings(16, 32, 64, 128), fmaTilings(32, 32, 64)

	queryModule = gpu.NewModule(ptx, "query")
	mergeKernel = queryModule.Kernel("attend_merge")
	// queryKernels is indexed by whether the operands are float16, and whether they are in chunks.
	queryKernels = map[[2]bool]*gpu.Kernel{
		{false, false}: queryModule.Kernel("attend_query_float"), {false, true}: queryModule.Kernel("attend_query_float_packs"),
		{true, false}: queryModule.Kernel("attend_query_half"), {true, true}: queryModule.Kernel("attend_query_half_packs"),
	}
)

const (
	// fewestTiledQueries is where a tile's idle rows cost less than reading the keys again for each query.
	fewestTiledQueries = 3
	// A cache is split among blocks only if that saves each more than a second launch costs.
	shortestSplitCache = 512
	shortestPart       = 128
	mostParts          = 32
)

func smallestFit(q *gpu.Queue, p *attentionParams, list []tiling) *tiling {
	for i := range list {
		if t := &list[i]; int(max(p.Depth, p.Width)) <= t.size && t.sharedBytes <= q.SharedBytes {
			return t
		}
	}
	return nil
}

func tiled(p *attentionParams) bool {
	return p.Queries >= fewestTiledQueries && p.Softcap == 0 && int(max(p.Depth, p.Width)) <= shortTiles[len(shortTiles)-1].size
}

func chooseTiling(q *gpu.Queue, p *attentionParams, heads int) (t *tiling) {
	switch {
	case q.Arch < 80:
	case p.Chunked && p.Half:
		t = smallestFit(q, p, halfTiles)
	case p.Chunked && q.TF32:
		t = smallestFit(q, p, tf32Tiles)
	case p.Queries > 16 && heads*gpu.Blocks(int(p.Queries), 32) >= q.Multiprocessors:
		t = smallestFit(q, p, tallTiles)
	}
	if t == nil {
		t = smallestFit(q, p, shortTiles)
	}
	return t
}

// splitKeys decides how many blocks share a query's keys, and returns the scratch memory that they need.
func splitKeys(q *gpu.Queue, p *attentionParams, heads int) (bytes int) {
	keys, rows, parts := int(p.Keys), heads*int(p.Queries), 1
	if !tiled(p) && keys >= shortestSplitCache {
		parts = max(min(q.Multiprocessors/rows, keys/shortestPart, mostParts), 1)
	}
	p.Parts, p.PartKeys = int32(parts), int32(gpu.Blocks(keys, parts))
	if parts == 1 {
		return 0
	}
	return 4 * rows * parts * (int(p.Width) + 2)
}

// enqueue chooses the kernel, which depends on the addresses.
func enqueue(q *gpu.Queue, l *gpu.Launch[attentionParams], heads int) error {
	p := &l.Params
	element := 4
	if p.Half {
		element = 2
	}
	p.Chunked = int(p.Depth)*element%chunkBytes == 0 && int(p.Width)*element%chunkBytes == 0
	for _, s := range [...]*stack{&p.Q, &p.K, &p.V, &p.Out} {
		p.Chunked = p.Chunked && s.rowsAligned(element, chunkBytes)
	}
	p.PairedMask = p.Mask.rowsAligned(4, 8)
	if tiled(p) {
		t := chooseTiling(q, p, heads)
		tiles := gpu.Blocks(int(p.Queries), t.queries)
		l.Kernel, l.Grid, l.Block, l.Shared, p.Tiles = t.kernel, [3]int{heads * tiles}, [3]int{tileThreads}, t.sharedBytes, param.NewDivider(tiles)
		return l.Run(q)
	}
	pack := 1
	if p.Chunked {
		pack = queryPack
	}
	p.LaneBits = int32(min(bitsFor(gpu.Blocks(int(max(p.Depth, p.Width)), pack)), 5))
	// No more than 32 teams, whose sums are joined one after another.
	threads := min(max(1<<(int(p.LaneBits)+min(bitsFor(gpu.Blocks(int(p.PartKeys), queryFlight)), 5)), 32*pack), queryThreads)
	l.Kernel, l.Block, l.Shared, p.Tiles = queryKernels[[2]bool{p.Half, p.Chunked}], [3]int{threads}, 0, param.NewDivider(int(p.Queries))
	l.Grid = [3]int{heads * int(p.Queries), min(gpu.Blocks(int(p.Width), pack<<p.LaneBits), gpu.MostBlocksYZ), int(p.Parts)}
	if err := l.Run(q); err != nil || p.Parts == 1 {
		return err
	}
	l.Kernel, l.Grid, l.Block = mergeKernel, [3]int{l.Grid[0]}, [3]int{mergeThreads}
	return l.Run(q)
}

func bitsFor(count int) int { return bits.Len(uint(max(count, 1) - 1)) }

// rowsAligned reports whether every row is dense, and starts at a multiple of some bytes.
func (s *stack) rowsAligned(element, bytes int) bool {
	strides := s.Row
	for _, stride := range s.Batch {
		strides |= stride
	}
	return s.Column == 1 && (int64(s.Data)|strides*int64(element))%int64(bytes) == 0
}
