package generate

import (
	"math"
	"slices"
)

// With timestamps, Whisper writes each segment between two of them:
//
//	<0.00> text <4.20> <4.20> text <9.00> <9.60>
//
// If it ends on a pair, as here, speech goes on beyond the window, and the next window starts where the last segment ends.

// applyTimestampRules keeps the tokens to that form, with times that never go back.
func (c *whisperConfig) applyTimestampRules(logits []float32, written []int32) {
	first := c.firstTimestamp()
	others, times, n := logits[:first], logits[first:], len(written)
	forbidAll(others[c.NoTimestamps:])
	closes := n >= 2 && written[n-1] >= first && written[n-2] < first
	switch {
	case n == 0:
		forbidAll(others)
		if c.LatestStart != nil && *c.LatestStart >= 0 && *c.LatestStart < len(times) {
			forbidAll(times[*c.LatestStart+1:])
		}
	case closes:
		forbidAll(others[:c.end])
	case written[n-1] >= first:
		forbidAll(times)
	}
	if latest := c.lastTimestamp(written); latest >= 0 && closes {
		forbidAll(times[:latest])
	} else if latest >= 0 {
		forbidAll(times[:latest+1])
	}
	// The probability of a pause is spread over many times.
	if logSumExp(times) > float64(largest(others)) {
		forbidAll(others)
	}
}

// lastTimestamp counts from the first of all timestamps, and is -1 if the tokens have none.
func (c *whisperConfig) lastTimestamp(tokens []int32) int {
	for _, token := range slices.Backward(tokens) {
		if token >= c.firstTimestamp() {
			return int(token - c.firstTimestamp())
		}
	}
	return -1
}

func forbidAll(logits []float32) {
	for i := range logits {
		logits[i] = float32(math.Inf(-1))
	}
}

// logSumExp leaves out the terms that are too small to matter, which are nearly all.
func logSumExp(logits []float32) float64 {
	const negligible = 18
	top, sum := largest(logits), 0.0
	for _, logit := range logits {
		if logit > top-negligible {
			sum += math.Exp(float64(logit - top))
		}
	}
	return float64(top) + math.Log(sum)
}

// span is a segment of a window, from one frame to another.
type span struct {
	tokens     []int32
	start, end int
	// open is set if the model gave no end, so that it is the window's.
	open bool
}

// divide cuts the tokens for a window of so many frames into segments, and says how many of the frames that deals with.
func (c *whisperConfig) divide(tokens []int32, frames int) (spans []span, heard int) {
	first, n := c.firstTimestamp(), len(tokens)
	frameOf := func(token int32) int { return int(max(token-first, 0)) * framesPerTimestamp }
	from := 0
	for i := 1; i < n; i++ {
		if tokens[i-1] >= first && tokens[i] >= first {
			spans = append(spans, span{tokens: tokens[from:i:i], start: frameOf(tokens[from]), end: frameOf(tokens[i-1])})
			from = i
		}
	}
	switch latest := c.lastTimestamp(tokens); {
	case len(spans) == 0 && latest > 0:
		return []span{{tokens: tokens, end: latest * framesPerTimestamp}}, frames
	case len(spans) == 0:
		return []span{{tokens: tokens, end: frames - frames%framesPerTimestamp, open: true}}, frames
	case tokens[n-1] >= first && tokens[n-2] < first:
		return append(spans, span{tokens: tokens[from:], start: frameOf(tokens[from]), end: frameOf(tokens[n-1])}), frames
	}
	last := &spans[len(spans)-1]
	last.tokens = append(last.tokens, tokens[from])
	if last.end == 0 { // only without the rules can that be, and it would never end
		return spans, frames
	}
	return spans, last.end
}
