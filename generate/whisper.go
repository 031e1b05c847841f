package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/tokenizer"
)

// A transcription is one call's work. It follows WhisperForConditionalGeneration.generate in transformers.
type transcription struct {
	settings
	config    *whisperConfig
	tokenizer *tokenizer.Tokenizer
	sampler   *sampler
	// before is the hint, which goes before the start token.
	before []int32

	run      *seq2seqRun
	features *tensor.Tensor
	duration time.Duration
}

func (t *Transcriber) newTranscription(options []Option) (*transcription, error) {
	s, err := t.folder.settings.with(atCall, options)
	if err != nil {
		return nil, err
	}
	c := &t.config
	job := &transcription{settings: s, config: c, tokenizer: t.folder.tokenizer, sampler: newSampler(s.sampling, nil)}
	job.language, err = c.language(s.language)
	if err != nil {
		return nil, err
	}
	if len(c.Languages) > 0 {
		job.translate = s.translate || c.Task == "translate" || c.forces(c.Tasks["translate"])
	} else if s.translate {
		return nil, invalid("the model knows only English, and cannot translate")
	}
	return job, job.encodeHint()
}

func (j *transcription) encodeHint() error {
	hint := strings.TrimSpace(j.hint)
	if hint == "" {
		return nil
	}
	marker, ok := j.tokenizer.ID("<|startofprev|>")
	if !ok {
		return invalid("the model takes no prompt: its tokenizer has no <|startofprev|>")
	}
	most := j.config.TargetPositions/2 - 1
	encoding, err := j.tokenizer.Encode(" "+hint, tokenizer.WithoutTemplate(), tokenizer.WithPlainText(), tokenizer.WithIDsOnly())
	switch {
	case err != nil:
		return invalid("the prompt: %v", err)
	case len(encoding.IDs) > most:
		return invalid("the prompt has %d tokens, but may have %d", len(encoding.IDs), most)
	case slices.ContainsFunc(encoding.IDs, j.isControl): // timestamps are not marked as special
		return invalid("the prompt spells out one of the model's control tokens, such as <|0.00|>")
	}
	j.before = append([]int32{marker}, encoding.IDs...)
	return nil
}

func (j *transcription) isControl(token int32) bool { return token >= j.config.end }

func (j *transcription) transcribe(ctx context.Context) (*Transcript, error) {
	frames, window := j.features.Shape().Dim(2), j.config.windowFrames()
	j.timestamps = j.timestamps || frames > window
	source, err := tensor.New(tensor.Float32, 1, j.features.Shape().Dim(1), window)
	if err != nil {
		return nil, err
	}
	var transcript Transcript
	var all []int32
	for seek := 0; seek < frames; {
		length := min(window, frames-seek)
		if err := copyFrames(source, j.features, seek, length); err != nil {
			return nil, err
		}
		whole, err := j.hear(ctx, source)
		if err != nil {
			return nil, err
		}
		pieces, heard := j.config.divide(whole.Tokens, length)
		for _, piece := range pieces {
			segment, err := j.segment(whole, piece, seek)
			if err != nil {
				return nil, err
			}
			transcript.Segments, all = append(transcript.Segments, segment), append(all, piece.tokens...)
			if j.heard != nil {
				j.heard(segment)
			}
		}
		seek += heard
	}
	transcript.Language = j.language
	transcript.Text, err = j.text(all)
	return &transcript, err
}

// copyFrames fills the start of a window, and clears the rest.
func copyFrames(window, features *tensor.Tensor, first, length int) error {
	to, err1 := tensor.Data[float32](window)
	from, err2 := tensor.Data[float32](features)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	clear(to)
	for band := range window.Shape().Dim(1) {
		copy(to[band*window.Shape().Dim(2):], from[band*features.Shape().Dim(2)+first:][:length])
	}
	return nil
}

// segment places a piece of the window that starts at a frame.
func (j *transcription) segment(whole Segment, piece span, frame int) (s Segment, err error) {
	s, c := whole, j.config
	s.Tokens, s.Window, s.Start, s.End = piece.tokens, c.timeOf(frame), c.timeOf(frame+piece.start), c.timeOf(frame+piece.end)
	if piece.open {
		s.End = min(s.End, j.duration)
	}
	s.End = max(s.Start, s.End)
	s.Text, err = j.text(piece.tokens)
	return s, err
}

func (j *transcription) text(tokens []int32) (string, error) {
	return j.tokenizer.Decode(slices.DeleteFunc(slices.Clone(tokens), j.isControl))
}

// opening is the tokens that tell the decoder what to do.
func (j *transcription) opening(language string) []int32 {
	c, task := j.config, "transcribe"
	if j.translate {
		task = "translate"
	}
	tokens := []int32{c.Start}
	if len(c.Languages) > 0 {
		tokens = append(tokens, c.Languages[languageToken(language)], c.Tasks[task])
	}
	if !j.timestamps {
		tokens = append(tokens, c.NoTimestamps)
	}
	return tokens
}

func (j *transcription) start(ctx context.Context, tokens []int32) error {
	err := j.run.start(ctx, tokens)
	if err == nil && j.run.vocabulary <= int(j.config.firstTimestamp()) {
		err = fmt.Errorf("the decoder has %d logits, but its configuration has timestamps from token %d", j.run.vocabulary, j.config.firstTimestamp())
	}
	return err
}

// detectLanguage needs only the start token. It adds a guess at the rest, so that the pass is not repeated if that is right.
func (j *transcription) detectLanguage(ctx context.Context) error {
	if err := j.start(ctx, j.opening("en")); err != nil {
		return err
	}
	logits := j.run.logitsAt(0)
	logit := func(code string) float32 { return logits[j.config.Languages[languageToken(code)]] }
	j.language = slices.MaxFunc(j.config.languageCodes(), func(a, b string) int { return cmp.Compare(logit(a), logit(b)) })
	return nil
}

// hear returns the tokens and the probabilities of a window.
func (j *transcription) hear(ctx context.Context, source *tensor.Tensor) (whole Segment, _ error) {
	if err := j.run.encode(ctx, source); err != nil {
		return whole, err
	}
	if j.language == "" {
		if err := j.detectLanguage(ctx); err != nil {
			return whole, err
		}
	}
	if err := j.start(ctx, slices.Concat(j.before, j.opening(j.language))); err != nil {
		return whole, err
	}
	if j.timestamps {
		afterStart, noSpeech := j.run.logitsAt(len(j.before)), j.config.NoTimestamps-1
		whole.NoSpeech = math.Exp(float64(afterStart[noSpeech]) - logSumExp(afterStart))
	}
	for count := 1.0; ; count++ {
		logits := j.run.lastLogits()
		j.forbid(logits, whole.Tokens)
		token, err := j.sampler.next(logits)
		if err != nil {
			return whole, err
		}
		if j.timestamps {
			whole.LogProbability += (float64(logits[token]) - logSumExp(logits) - whole.LogProbability) / count
		}
		if token == j.config.end {
			return whole, nil
		}
		whole.Tokens = append(whole.Tokens, token)
		if len(j.run.tokens)+1 >= j.config.TargetPositions || len(whole.Tokens) == j.defaultTokens {
			return whole, nil
		}
		if err := j.run.extend(ctx, token); err != nil {
			return whole, err
		}
	}
}

// forbid takes out the tokens that may not follow those written.
func (j *transcription) forbid(logits []float32, written []int32) {
	forbidTokens(logits, j.suppressed)
	if len(written) == 0 {
		forbidTokens(logits, j.config.SuppressedFirst)
	}
	if j.timestamps {
		j.config.applyTimestampRules(logits, written)
	}
}

func forbidTokens(logits []float32, tokens []int32) {
	for _, token := range tokens {
		if token >= 0 && int(token) < len(logits) {
			forbidAll(logits[token : token+1])
		}
	}
}
