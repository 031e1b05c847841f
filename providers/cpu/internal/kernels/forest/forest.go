// Package forest scores rows with an ensemble of decision trees.
//
// A branch of a tree is as likely to go one way as the other, so a walk with jumps spends its time
// on mispredictions. Here a step is arithmetic, and eight walks are interleaved to hide its latency:
// eight rows in one tree, or one row in eight trees. A row's votes are always counted in the order of
// the trees, so its scores depend neither on the batch nor on the number of threads.
package forest

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// Float is the type of the features and the scores.
type Float interface{ float32 | float64 }

const (
	// lanes is the number of walks that are interleaved.
	lanes = 8
	// A block of rows meets one tree after another. Its keys should stay in the first-level cache,
	// but it must have enough rows to repay fetching each tree.
	blockKeyBytes        = 18 << 10
	minGroups, maxGroups = 4, 32
	// fewRows are walked one at a time, since they would leave too many lanes idle.
	fewRows            = 5
	nanosecondsPerStep = 0.45
)

// Forest is a compiled ensemble. It never changes, so goroutines share it.
type Forest[T Float] struct {
	nodes      []uint32
	trees      []tree
	roots      []uint32 // padded to whole groups
	columns    []column
	thresholds map[int][]float64 // by feature, for float64 alone
	features   int
	aggregator aggregator[T]
	kernels    kernels
	cost       float64 // of a row, in nanoseconds
}

// Plan is one goroutine's means of scoring batches of one shape.
type Plan[T Float] struct {
	forest                 *Forest[T]
	team                   *pool.Team
	rows, features, blocks int
	// A thread's memory holds its keys, then these.
	leavesAt, scoresAt int
	threads            []thread
	x, out             []T
}

// thread holds the arguments of kernels, which would escape to the heap from a stack.
type thread struct {
	team *pool.Team
	walk walkJob
	keys keyJob
	rows rowsJob
	_    [aligned.Line]byte
}

// Reset plans for a matrix of the given shape.
func (p *Plan[T]) Reset(f *Forest[T], team *pool.Team, rows, features int) error {
	if features < f.features {
		return fmt.Errorf("the trees read %d features, but a row has %d", f.features, features)
	}
	if len(p.threads) != team.Size() {
		p.threads = make([]thread, team.Size())
	}
	groupBytes, groups := 4*f.groupKeys(), ceilDiv(rows, lanes)
	blocks := ceilDiv(groups, min(max(blockKeyBytes/groupBytes, minGroups), maxGroups))
	if shares := min(team.Chunks(groups, f.cost*float64(rows)), team.Size()); shares > 1 {
		blocks = min(ceilDiv(blocks, shares)*shares, groups)
	}
	groups = ceilDiv(groups, max(blocks, 1))
	p.forest, p.team, p.rows, p.features, p.blocks = f, team, rows, features, blocks
	p.leavesAt = aligned.Up(groups * groupBytes)
	p.scoresAt = p.leavesAt + aligned.Up(4*max(groups*lanes, treesAtOnce))
	if f.aggregator.voteLayout == dense {
		team.Reserve(p.scoresAt + groups*lanes*f.aggregator.width*int(unsafe.Sizeof(T(0))))
	} else {
		team.Reserve(p.scoresAt)
	}
	return nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func (f *Forest[T]) groupKeys() int { return (len(f.columns) + 1) * lanes }

// Run writes a row of scores for each row of x.
func (p *Plan[T]) Run(out, x []T) {
	p.out, p.x = out, x
	p.team.Run(p, p.blocks)
}

// Do scores one block of rows.
func (p *Plan[T]) Do(block, threadIndex int) {
	f, s, local := p.forest, &p.threads[threadIndex], p.team.Local(threadIndex)
	s.team = p.team
	first, end := pool.Span(ceilDiv(p.rows, lanes), p.blocks, block)
	groups, rows := end-first, min(end*lanes, p.rows)-first*lanes
	keys := unsafe.Slice((*uint32)(local), groups*f.groupKeys())
	leaves := unsafe.Slice((*uint32)(unsafe.Add(local, p.leavesAt)), max(groups*lanes, treesAtOnce))
	for g := range groups {
		f.writeKeys(s, keys[g*f.groupKeys():], p.x[(first+g)*lanes*p.features:], min(rows-g*lanes, lanes), p.features)
	}
	t := &f.aggregator
	out := p.out[first*lanes*t.targets:][:rows*t.targets]
	scores := out
	if t.voteLayout == dense {
		scores = unsafe.Slice((*T)(unsafe.Add(local, p.scoresAt)), rows*t.width)
	}
	t.begin(scores)
	together := rows
	if rows%lanes <= fewRows {
		together -= rows % lanes
	}
	if together > 0 {
		f.scoreRows(s, scores, keys, leaves[:together])
	}
	for row := together; row < rows; row++ {
		f.scoreRow(s, scores[row*t.width:], &keys[row/lanes*f.groupKeys()+row%lanes], leaves)
	}
	t.finish(out, scores, rows)
}

// scoreRows takes a row for each of the leaves through one tree after another.
func (f *Forest[T]) scoreRows(s *thread, scores []T, keys, leaves []uint32) {
	job := &s.walk
	*job = walkJob{nodes: unsafe.SliceData(f.nodes), keys: &keys[0], leaves: &leaves[0], groups: ceilDiv(len(leaves), lanes), groupBytes: 4 * f.groupKeys()}
	for i, t := range f.trees {
		s.team.PollAt(i)
		job.roots, job.steps, job.unfinished = &f.roots[i], t.steps, t.height-t.steps
		f.kernels.walkRows(job)
		f.aggregator.add(&f.kernels, s, scores, f.aggregator.width, leaves)
	}
}

// treesAtOnce is how many trees a lone row walks before their votes are counted.
const treesAtOnce = 16 * lanes

func (f *Forest[T]) scoreRow(s *thread, scores []T, keys *uint32, leaves []uint32) {
	job := &s.walk
	*job = walkJob{nodes: unsafe.SliceData(f.nodes), keys: keys, groups: 1}
	for first := 0; first < len(f.trees); first += treesAtOnce {
		s.team.PollAt(first + treesAtOnce - 1)
		count := min(treesAtOnce, len(f.trees)-first)
		for i := 0; i < count; i += lanes {
			steps, height := 0, 0
			for _, t := range f.trees[first+i : first+min(i+lanes, count)] {
				steps, height = max(steps, t.steps), max(height, t.height)
			}
			job.roots, job.leaves, job.steps, job.unfinished = &f.roots[first+i], &leaves[i], steps, height-steps
			f.kernels.walkTrees(job)
		}
		f.aggregator.add(&f.kernels, s, scores, 0, leaves[:count])
	}
}
