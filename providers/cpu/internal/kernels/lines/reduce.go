package lines

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/fold"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Integer is any whole-number type.
type Integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Number is any type that Go can order and add.
type Number interface{ Integer | vmath.Float }

func sizeOf[T Number]() int { return int(unsafe.Sizeof(T(0))) }

func fill[T any](x []T, value T) {
	for i := range x {
		x[i] = value
	}
}

// Reduction makes one value of a line.
type Reduction int

// The reductions.
const (
	Total Reduction = iota
	Average
	LogTotal
	SumSquares
	L2
	L1
	Largest
	Smallest
	Product
	LogSumExp
)

// Reduce sets Y, which has one element for each line, to a reduction of X.
type Reduce[F vmath.Float] struct{ Op Reduction }

func (k *Reduce[F]) Needs(length int) Needs {
	if k.Op == LogSumExp {
		return Needs{Nanoseconds: 0.5, AnyOrder: true, Scratch: expScratch[F](length), Transposed: length < shortLine, Spare: logSumRows * sizeOf[F]()}
	}
	if k.Op == Product {
		return Needs{Nanoseconds: 0.7, AnyOrder: true, Transposed: true}
	}
	plain := k.Op <= LogTotal || k.Op == Largest || k.Op == Smallest
	return Needs{Nanoseconds: 0.1, AnyOrder: true, Transposed: k.Op != L1, InRuns: plain, PerLine: 8, Spare: sizeOf[F]()}
}

func (k *Reduce[F]) Do(b *Block) {
	if b.Transposed {
		k.doTransposed(b)
		return
	}
	if b.Runs > 0 {
		k.inRuns(b)
		return
	}
	if k.Op <= LogTotal && b.Length <= chunk && sizeOf[F]() == 4 {
		sums := perLine[F](b, 0)
		x, stride := rowsOf[F](b, X)
		vmath.SumRows(sums, x, b.Length, stride)
		for i, sum := range sums {
			row[F](b, Y, i)[0] = F(k.Op.finish(float64(sum), b.Length))
		}
		return
	}
	if kernel := foldOf[F](k.Op, b); kernel != nil {
		foldLines(b, kernel)
		return
	}
	for i := range b.Lines {
		row[F](b, Y, i)[0] = F(k.line(b, row[F](b, X, i)))
	}
}

func (k *Reduce[F]) inRuns(b *Block) {
	results, width := perLine[float64](b, 0), b.Length/b.Runs
	kernels := fold.For[F]()
	of, start := kernels.Sum, 0.0
	switch k.Op {
	case Largest:
		of, start = kernels.Largest, math.Inf(-1)
	case Smallest:
		of, start = kernels.Smallest, math.Inf(1)
	}
	fill(results, start)
	for at := range b.Runs {
		b.team.Poll()
		first := unsafe.Add(b.views[X].base, at*b.runStride)
		for i := range results {
			switch value := float64(of(unsafe.Slice((*F)(unsafe.Add(first, i*b.views[X].stride)), width))); k.Op {
			case Largest:
				results[i] = max(results[i], value)
			case Smallest:
				results[i] = min(results[i], value)
			default:
				results[i] += value
			}
		}
	}
	for i, result := range results {
		row[F](b, Y, i)[0] = F(k.Op.finish(result, b.Length))
	}
}

func (k *Reduce[F]) line(b *Block, x []F) float64 {
	switch k.Op {
	case Largest, Smallest:
		return float64(extremeOf(b.team, x, k.Op == Smallest))
	case Product:
		product := 1.0
		for i, v := range x {
			b.team.PollAt(i)
			product *= float64(v)
		}
		return product
	case LogSumExp:
		sum, maximum := sumExp(b, x)
		if math.IsNaN(sum.Value()) {
			return float64(extremeOf(b.team, x, false)) // NaN or infinite
		}
		return float64(maximum) + sum.Log()
	}
	return k.Op.finish(total(b.team, x, k.Op), len(x))
}

// sumExp adds up exp(x - maximum), where maximum is the largest element.
func sumExp[F vmath.Float](b *Block, x []F) (sum vmath.ExpSum, maximum F) {
	if isLong[F](len(x)) {
		return expLong(b.team, scratch[F](b, chunk), x)
	}
	pollBefore(b.team, len(x))
	terms := scratch[F](b, len(x))
	rounded, maximum := vmath.ExpRow(terms, x, nil, 1)
	vmath.AddExps(&sum, terms, rounded)
	return sum, maximum
}

// finish turns a sum of n terms into the result.
func (op Reduction) finish(sum float64, n int) float64 {
	switch op {
	case Average:
		return sum / float64(max(n, 1)) // the mean of nothing is 0
	case LogTotal:
		return math.Log(sum)
	case L2:
		return math.Sqrt(sum)
	}
	return sum
}

// total adds up a reduction's terms in chunks, which keeps the error of a long line small.
func total[F vmath.Float](team *pool.Team, x []F, op Reduction) (sum float64) {
	for from := 0; from < len(x); from += chunk {
		switch part := chunkAt(team, x, from); op {
		case SumSquares, L2:
			sum += float64(vmath.Dot(part, part))
		case L1:
			sum += float64(vmath.SumAbs(part))
		default:
			sum += float64(fold.For[F]().Sum(part))
		}
	}
	return sum
}

func (k *Reduce[F]) doTransposed(b *Block) {
	y := row[F](b, Y, 0)
	switch k.Op {
	case Largest, Smallest:
		extremes(b, y, k.Op == Smallest)
		return
	case LogSumExp:
		maxima, logarithms := logSums[F](b)
		for i, logarithm := range logarithms {
			y[i] = maxima[i]
			if !isNaN(logarithm) { // or else the maximum is NaN or infinite
				y[i] += logarithm
			}
		}
		return
	case Product:
		fill(y, 1)
		for i := range b.Length {
			b.team.PollAt(i)
			vmath.MulRuns(y, y, row[F](b, X, i))
		}
		return
	}
	// Two levels of sums keep the error of long lines small.
	group, partial := min(max(int(math.Sqrt(float64(b.Length))), 64), 1024), scratchRow[F](b, 0)
	clear(y)
	for first := 0; first < b.Length; first += group {
		b.team.Poll()
		clear(partial)
		if end := min(first+group, b.Length); k.Op == SumSquares || k.Op == L2 {
			for i := first; i < end; i++ {
				x := row[F](b, X, i)
				vmath.MulAdd(partial, x, x, partial)
			}
		} else {
			vmath.AddRows(partial, &row[F](b, X, first)[0], end-first, b.views[X].stride/sizeOf[F]())
		}
		vmath.AddRuns(y, y, partial)
	}
	switch k.Op {
	case Average:
		fill(partial, F(b.Length))
		vmath.DivRuns(y, y, partial)
	case LogTotal:
		vmath.LogRun(y, y)
	case L2:
		vmath.SqrtRun(y, y)
	}
}

// ReduceIntegers is Reduce for whole numbers. Sums and products wrap around; other results are truncated.
type ReduceIntegers[T Integer] struct {
	Op              Reduction
	Lowest, Highest T // the largest and the smallest of nothing
}

func (k *ReduceIntegers[T]) Needs(int) Needs { return Needs{Nanoseconds: 0.5, AnyOrder: true} }

// foldOf returns the kernel that is a reduction by itself, if there is one and it can take the block's lines.
func foldOf[T Number](op Reduction, b *Block) func([]T) T {
	switch {
	case b.Length == 0 || b.Length > chunk:
	case op == Total:
		return fold.For[T]().Sum
	case op == Largest || op == Smallest:
		return fold.For[T]().Extreme(op == Smallest)
	}
	return nil
}

func foldLines[T Number](b *Block, kernel func([]T) T) {
	for i := range b.Lines {
		row[T](b, Y, i)[0] = kernel(row[T](b, X, i))
	}
}

func (k *ReduceIntegers[T]) Do(b *Block) {
	if kernel := foldOf[T](k.Op, b); kernel != nil {
		foldLines(b, kernel)
		return
	}
	for i := range b.Lines {
		row[T](b, Y, i)[0] = k.line(b.team, row[T](b, X, i))
	}
}

func (k *ReduceIntegers[T]) line(team *pool.Team, x []T) (result T) {
	switch k.Op {
	case Average:
		var sum int64
		for from := 0; from < len(x); from += chunk {
			for _, v := range chunkAt(team, x, from) {
				sum += int64(v)
			}
		}
		n := max(len(x), 1)
		if k.Lowest < 0 {
			return T(sum / int64(n))
		}
		return T(uint64(sum) / uint64(n))
	case L2, LogTotal, LogSumExp:
		return k.truncate(k.inexact(team, x))
	case Largest:
		result = k.Lowest
	case Smallest:
		result = k.Highest
	case Product:
		result = 1
	}
	for from := 0; from < len(x); from += chunk {
		result = k.include(result, chunkAt(team, x, from))
	}
	return result
}

// include takes more elements into a result that is exact.
func (k *ReduceIntegers[T]) include(result T, x []T) T {
	switch k.Op {
	case Total:
		result += fold.For[T]().Sum(x)
	case SumSquares:
		for _, v := range x {
			result += v * v
		}
	case L1:
		for _, v := range x {
			if v < 0 {
				v = -v
			}
			result += v
		}
	case Largest:
		result = max(result, fold.For[T]().Largest(x))
	case Smallest:
		result = min(result, fold.For[T]().Smallest(x))
	case Product:
		for _, v := range x {
			result *= v
		}
	}
	return result
}

func (k *ReduceIntegers[T]) inexact(team *pool.Team, x []T) float64 {
	sum, maximum := 0.0, k.Lowest
	for i, v := range x {
		team.PollAt(i)
		maximum = max(maximum, v)
	}
	for i, v := range x {
		team.PollAt(i)
		switch term := float64(v); k.Op {
		case L2:
			sum += term * term
		case LogTotal:
			sum += term
		default:
			sum += math.Exp(term - float64(maximum))
		}
	}
	if k.Op == LogSumExp {
		return float64(maximum) + math.Log(sum)
	}
	return k.Op.finish(sum, len(x))
}

// truncate saturates, because what Go makes of a value out of range depends on the processor.
func (k *ReduceIntegers[T]) truncate(value float64) T {
	switch {
	case value >= float64(k.Highest):
		return k.Highest
	case value > float64(k.Lowest):
		return T(value)
	}
	return k.Lowest
}
