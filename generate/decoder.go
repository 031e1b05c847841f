package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/ortgo/ortgo/session"
)

// decoder is the engine for a decoder-only model. Callers queue their sequences, and one goroutine, which lasts
// while there are any, runs them all.
type decoder struct {
	session *session.Session
	context int
	// scheduler belongs to that goroutine.
	scheduler scheduler
	// closed ends when the model is closed.
	closed context.Context
	stop   context.CancelFunc
	worker sync.WaitGroup

	mutex   sync.Mutex
	arrived []*sequence
	working bool
}

// A sequence is one call's prompt and reply.
type sequence struct {
	ctx     context.Context
	prompt  []int32
	sampler *sampler
	ends    []int32
	// left is how many more tokens it may have.
	left int

	// These are the scheduler's. next has the token that was chosen last, which the slot does not hold yet.
	slot    *session.Slot
	next    [1]int32
	started bool

	// The scheduler never waits for a caller, however slowly that takes its tokens. It adds them to news, and signals.
	mutex  sync.Mutex
	news   news
	signal chan struct{}
}

type news struct {
	tokens []int32
	cached int
	ended  bool
	err    error
}

// errEnough ends the context of a sequence whose caller has all that it wants.
var errEnough = errors.New("the reply is complete")

func openDecoder(ctx context.Context, f *folder, names tokenizerConfig) (engine, error) {
	if err := f.readGenerationSettings(ctx, new(struct{})); err != nil {
		return nil, err
	}
	c, s := &f.config, &f.settings
	if id, known := f.tokenizer.ID(names.tokens["eos_token"]); s.endTokens == nil && known {
		s.endTokens = []int32{id}
	} else if s.endTokens == nil {
		return nil, f.unsupported("nothing says which token ends a text: generation_config.json, config.json or genai_config.json must have eos_token_id")
	}
	path, err := f.files.ONNX(ctx)
	if err != nil && f.files.NamedFile() == "" { // older exports have several networks, of which one does it all
		if merged, absent := f.files.Part(ctx, "decoder_model_merged.onnx"); absent == nil {
			path, err = merged, nil
		}
	}
	if err != nil {
		return nil, err
	}
	built := c.genAI.Model
	sizes := session.KVCacheConfig{
		Heads:    cmp.Or(built.Decoder.KVHeads, c.KVHeads, c.Heads),
		HeadSize: cmp.Or(built.Decoder.HeadSize, c.HeadSize, c.Hidden/max(c.Heads, 1)),
	}
	d := &decoder{context: cmp.Or(s.contextTokens, built.Context, c.Positions, c.GPTPositions, int(min(names.maxLength, math.MaxInt32)), math.MaxInt32)}
	d.session, err = session.Open(path, append(slices.Clip(s.sessionOptions), session.WithKVCache(sizes))...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.files, err)
	}
	cache, err := d.session.NewKVCache()
	if err != nil {
		return nil, errors.Join(err, d.session.Close())
	}
	if !cache.SharesPasses() {
		s.logger.Info("with this model and provider, sequences take turns instead of sharing each pass over the weights")
	}
	d.closed, d.stop = context.WithCancel(context.Background())
	d.scheduler = scheduler{cache: cache, closed: d.closed, most: s.sequences, chunk: s.chunkTokens, keptTokens: s.keptTokens}
	return d, nil
}

func (d *decoder) generate(ctx context.Context, prompt []int32, out *reply) error {
	room := d.context - len(prompt)
	if room < max(out.maxTokens, 1) {
		return &ContextError{Prompt: len(prompt), Reply: out.maxTokens, Context: d.context}
	}
	own, cancel := context.WithCancelCause(ctx)
	defer cancel(errEnough)
	defer context.AfterFunc(d.closed, func() { cancel(session.ErrClosed) })()
	s := &sequence{
		ctx: own, prompt: slices.Clone(prompt), sampler: newSampler(out.sampling, prompt), ends: out.endTokens,
		left: min(room, cmp.Or(out.limit(), room)), signal: make(chan struct{}, 1),
	}
	if err := d.queue(s); err != nil {
		return err
	}
	for {
		select {
		case <-s.signal:
		case <-own.Done():
		}
		latest := s.takeNews()
		out.result.CachedTokens = latest.cached
		for _, token := range latest.tokens {
			// Closing cancels own from another goroutine, which may not have run yet.
			if own.Err() == nil && d.closed.Err() == nil && !out.add(token) {
				return nil
			}
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case d.closed.Err() != nil:
			return session.ErrClosed
		case latest.ended:
			return latest.err
		}
	}
}

func (d *decoder) queue(s *sequence) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed.Err() != nil {
		return session.ErrClosed
	}
	d.arrived = append(d.arrived, s)
	if !d.working {
		d.working = true
		d.worker.Go(func() {
			for d.takeArrivals() {
				d.scheduler.step()
			}
		})
	}
	return nil
}

// takeArrivals reports whether there is work left.
func (d *decoder) takeArrivals() bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	s := &d.scheduler
	s.waiting, d.arrived = append(s.waiting, d.arrived...), nil
	d.working = len(s.waiting)+len(s.active) > 0 && d.closed.Err() == nil
	return d.working
}

func (d *decoder) close() error {
	d.mutex.Lock()
	closed := d.closed.Err() != nil
	d.stop()
	d.mutex.Unlock()
	if closed {
		return nil
	}
	d.worker.Wait()
	return errors.Join(d.scheduler.cache.Close(), d.session.Close())
}

// tell changes the news, and wakes the caller.
func (s *sequence) tell(change func(*news)) {
	s.mutex.Lock()
	change(&s.news)
	s.mutex.Unlock()
	select {
	case s.signal <- struct{}{}:
	default:
	}
}

func (s *sequence) takeNews() news {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	latest := s.news
	s.news.tokens = nil
	return latest
}
