package generate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/session"
)

// The files of an encoder-decoder model start so. What follows, such as "_quantized.onnx", is the same for all.
const (
	encoderPart  = "encoder_model"
	mergedPart   = "decoder_model_merged"
	withPastPart = "decoder_with_past_model"
	decoderPart  = "decoder_model"
)

// seq2seq is the networks of an encoder-decoder model, as optimum exports them.
type seq2seq struct {
	// first reads the start of a sequence, and makes the cross-attention cache. later reads one token with the caches.
	// They are one session if the export is merged, and later is nil if it has no caches.
	encoder, first, later *session.Session
	// selfCaches grow with each token, and crossCaches depend on the encoder's output alone.
	selfCaches, crossCaches []cacheNames
	idle                    chan *seq2seqRun
}

type cacheNames struct{ past, present string }

// openSeq2seq loads a model whose encoder takes source.
func openSeq2seq(ctx context.Context, f *folder, source string) (_ *seq2seq, err error) {
	s := &seq2seq{idle: make(chan *seq2seqRun, runtime.GOMAXPROCS(0))}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	if err := s.load(ctx, f); err != nil {
		return nil, err
	}
	if err := checkSignature(f, "encoder", s.encoder, "last_hidden_state", source, "attention_mask"); err != nil {
		return nil, err
	}
	if s.later == nil {
		f.settings.logger.Warn("the decoder has no KV cache, so each token reads all the earlier ones again: export the model with a task that ends in -with-past")
	} else if err := s.findCaches(f); err != nil {
		return nil, err
	}
	others := []string{"encoder_hidden_states", "encoder_attention_mask", "use_cache_branch", "cache_position", "position_ids", "decoder_attention_mask"}
	for _, cache := range slices.Concat(s.selfCaches, s.crossCaches) {
		others = append(others, cache.past)
	}
	for _, decoder := range []*session.Session{s.first, s.later} {
		if decoder != nil && err == nil {
			err = checkSignature(f, "decoder", decoder, "logits", "input_ids", others...)
		}
	}
	return s, err
}

func (s *seq2seq) load(ctx context.Context, f *folder) error {
	named, ending, err := namedPart(f)
	if err != nil {
		return err
	}
	open := func(part string) (*session.Session, error) {
		path, err := f.files.Part(ctx, part+ending)
		if err != nil {
			return nil, err
		}
		return openPart(path, part != encoderPart, f.settings.sessionOptions)
	}
	has := func(part string) bool {
		_, err := f.files.Part(ctx, part+ending)
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, hub.ErrNotCached)
	}
	if _, err := f.files.Part(ctx, encoderPart+ending); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w. If the files have another ending, name one of them. To export them: pip install 'optimum[onnx]' && optimum-cli export onnx --model MODEL FOLDER", err)
	}
	s.encoder, err = open(encoderPart)
	switch {
	case err != nil:
	case named == mergedPart || (named == "" || named == encoderPart) && (has(mergedPart) || !has(decoderPart)):
		s.first, err = open(mergedPart)
		s.later = s.first
	default:
		s.first, err = open(decoderPart)
		if err == nil && has(withPastPart) {
			s.later, err = open(withPastPart)
		}
	}
	return err
}

// namedPart takes apart the name of the file that the model was opened by, if it was.
func namedPart(f *folder) (part, ending string, _ error) {
	name := f.files.NamedFile()
	if name == "" {
		return "", ".onnx", nil
	}
	for _, part := range []string{encoderPart, mergedPart, withPastPart, decoderPart} {
		if ending, ok := strings.CutPrefix(name, part); ok {
			return part, ending, nil
		}
	}
	return "", "", f.unsupported("an encoder-decoder model is opened by its folder, or by a file whose name starts with %s or %s", encoderPart, decoderPart)
}

func (s *seq2seq) findCaches(f *folder) error {
	for _, input := range s.later.Inputs() {
		place, ok := strings.CutPrefix(input.Name, "past_key_values.")
		if !ok {
			continue
		}
		cache, makers := cacheNames{input.Name, "present." + place}, []*session.Session{s.first}
		if strings.Contains(place, ".encoder.") {
			s.crossCaches = append(s.crossCaches, cache)
		} else {
			s.selfCaches, makers = append(s.selfCaches, cache), append(makers, s.later)
		}
		for _, maker := range makers {
			if valueNamed(maker.Outputs(), cache.present) == nil {
				return f.unsupported("its decoder takes %s, but has no output %s", cache.past, cache.present)
			}
		}
	}
	if len(s.selfCaches) == 0 {
		return f.unsupported("its decoder has no inputs such as past_key_values.0.decoder.key")
	}
	return nil
}

func valueNamed(values []graph.ValueInfo, name string) *graph.ValueInfo {
	if at := slices.IndexFunc(values, func(v graph.ValueInfo) bool { return v.Name == name }); at >= 0 {
		return &values[at]
	}
	return nil
}

// checkSignature makes sure that a network has an output and an input, and no inputs but that and the others.
func checkSignature(f *folder, role string, network *session.Session, output, input string, others ...string) error {
	if valueNamed(network.Outputs(), output) == nil || valueNamed(network.Inputs(), input) == nil {
		return f.unsupported("its %s lacks the input %s or the output %s", role, input, output)
	}
	for _, in := range network.Inputs() {
		if in.Name != input && !slices.Contains(others, in.Name) {
			return f.unsupported("its %s takes %q, and it is not known what to give for that", role, in.Name)
		}
	}
	return nil
}

// take returns a run for one goroutine, which gives it back with release.
func (s *seq2seq) take() (*seq2seqRun, error) {
	select {
	case r := <-s.idle:
		return r, nil
	default:
		return s.newRun()
	}
}

func (s *seq2seq) release(r *seq2seqRun) {
	select {
	case s.idle <- r:
	default:
		r.close()
	}
}

func (s *seq2seq) close() error {
	err := errors.Join(s.encoder.Close(), s.first.Close(), s.later.Close())
	for {
		select {
		case r := <-s.idle:
			r.close()
		default:
			return err
		}
	}
}
