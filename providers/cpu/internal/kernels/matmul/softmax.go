package matmul

import (
	"math"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// weigh turns rows of products, between two keys, into weights that are right up to a factor each.
func (a *Attention[F]) weigh(scores, factors []F, item, row int, sight sight, from, to int) {
	mask, shown, sink := member[F](&a.Batch, &a.Mask, item), member[F](&a.Batch, &a.Scores, item), member[F](&a.Batch, &a.Sinks, item)
	flags := member[bool](&a.Batch, &a.Flags, item)
	plain := shown.first == nil && sink.first == nil && a.Softcap == 0 && !a.hidesByPosition() && to > 0
	if plain && (mask.first == nil || mask.column == 1 && (flags.first == nil || !a.ChooseLast)) {
		a.weighTogether(scores, factors, mask, flags, row, to)
		return
	}
	for r := range factors {
		a.team.Poll()
		line, scale := scores[r*a.stride:][:to], F(a.Scale)
		first, end := sight.of(row + r)
		var show, addend []F
		if shown.first != nil {
			show = shown.span(row+r, 1, to)
		}
		if show != nil && a.Stage == Scaled {
			vmath.ScaleShift(show, line, scale, 0)
		}
		if all := line[from:]; a.Softcap > 0 {
			vmath.ScaleShift(all, all, F(a.Scale/a.Softcap), 0)
			vmath.Activate(vmath.Activation{Kind: vmath.ActTanh}, all, all)
			scale = F(a.Softcap)
		}
		if show != nil && a.Stage == Capped {
			vmath.ScaleShift(show, line, scale, 0)
		}
		seen := line[first:end]
		if flags.first != nil && !a.ChooseLast {
			a.choose(seen, flags.span(row+r, 1, end), flags.column, scale)
			scale = 1
		}
		if mask.first != nil && mask.column == 0 && end > first {
			vmath.ScaleShift(seen, seen, scale, *mask.at(row+r, 0))
			scale = 1
		} else if mask.first != nil {
			addend = mask.span(row+r, 1, end)[first:]
		}
		if flags.first != nil && a.ChooseLast {
			if len(addend) > 0 {
				vmath.ScaleShift(seen, seen, scale, 0)
				vmath.AddRuns(seen, seen, addend)
				addend, scale = nil, 1
			}
			a.choose(seen, flags.span(row+r, 1, end), flags.column, scale)
			scale = 1
		}
		if show != nil && a.Stage == Masked {
			showMasked(show, seen, addend, first, scale, F(a.Hidden))
		}
		factors[r] = a.exponentiate(seen, addend, scale, sink.first)
		clear(line[from:first])
		clear(line[end:])
		if show != nil && a.Stage == Weighed {
			vmath.ScaleShift(show, line, factors[r], 0)
		}
	}
}

// weighTogether is weigh for rows that all see the same keys, of which it takes as many at once as stay in the first-level cache.
func (a *Attention[F]) weighTogether(scores, factors []F, mask matrix[F], flags matrix[bool], row, keys int) {
	const scoresAtOnce = 4 << 10
	step := max(scoresAtOnce/keys, 1)
	for first := 0; first < len(factors); first += step {
		a.team.Poll()
		sums, scale := factors[first:min(first+step, len(factors))], F(a.Scale)
		var addends *F
		if mask.first != nil {
			addends = mask.at(row+first, 0)
		}
		if flags.first != nil {
			for r := first; r < first+len(sums); r++ {
				a.choose(scores[r*a.stride:][:keys], flags.span(row+r, 1, keys), flags.column, scale)
			}
			scale = 1
		}
		var empty [tallestBlock + 16]bool
		for r := 0; r < len(sums) && a.MaskedAsZero; r++ {
			var addend []F
			if addends != nil {
				addend = mask.span(row+first+r, 1, keys)
			}
			empty[r] = allMasked(scores[(first+r)*a.stride:][:keys], addend, scale)
		}
		vmath.ExpRows(sums, &scores[first*a.stride], addends, keys, a.stride, mask.row, scale)
		for r, sum := range sums {
			sums[r] = 1 / sum
			if empty[r] || a.NaNAsZero && math.IsNaN(float64(sum)) {
				clear(scores[(first+r)*a.stride:][:keys])
				sums[r] = 0
			}
		}
	}
}

// choose applies a row of Flags, whose step is 1, or 0 for a single flag.
func (a *Attention[F]) choose(scores []F, flags []bool, step int, scale F) {
	if !a.Blend || isFinite(vmath.SumAbs(scores)*scale) {
		choose(scores, flags, step, a.Keep, scale, F(a.Fill))
		return
	}
	for i := range scores {
		scores[i] *= scale
		if flags[i*step] != a.Keep {
			scores[i] = 0*scores[i] + F(a.Fill)
		}
	}
}

func showMasked[F vmath.Float](show, seen, addend []F, first int, scale, hidden F) {
	for i := range show {
		show[i] = hidden
	}
	show = show[first:][:len(seen)]
	vmath.ScaleShift(show, seen, scale, 0)
	if len(addend) > 0 {
		vmath.AddRuns(show, show, addend)
	}
}

// exponentiate returns the factor that completes the softmax of scale·row + addend.
func (a *Attention[F]) exponentiate(row, addend []F, scale F, sink *F) F {
	if len(row) == 0 {
		return 0
	}
	if a.MaskedAsZero && allMasked(row, addend, scale) {
		clear(row)
		return 0
	}
	sum, peak := vmath.ExpRow(row, row, addend, scale)
	if a.NaNAsZero && math.IsNaN(float64(sum)) {
		clear(row)
		return 0
	}
	if sink != nil {
		sum += F(math.Exp(float64(*sink - peak)))
	}
	return 1 / sum
}

// allMasked reports whether every score is -Inf. The peak cannot tell, because it may pass over a NaN.
// The search starts from both ends, of which a mask seldom hides both.
func allMasked[F vmath.Float](row, addend []F, scale F) bool {
	masked := func(i int) bool {
		score := scale * row[i]
		if len(addend) > 0 {
			score += addend[i]
		}
		return math.IsInf(float64(score), -1)
	}
	for first, last := 0, len(row)-1; first <= last; first, last = first+1, last-1 {
		if !masked(first) || !masked(last) {
			return false
		}
	}
	return true
}
