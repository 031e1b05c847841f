package generate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/session"
)

// moment is when an option is given.
type moment int

const (
	atLoad moment = 1 << iota
	atCall
)

// Option adjusts a model or a reply. Unless it says otherwise, it may be given to [Open] or for one call.
type Option struct {
	name  string
	when  moment
	apply func(*settings)
}

type settings struct {
	sessionOptions []session.Option
	hubOptions     []hub.Option
	logger         *zap.Logger

	sequences, chunkTokens, keptTokens, contextTokens int

	template      string
	templateFlags map[string]bool

	sampling
	speechSettings
	// maxTokens was asked for by the caller, and defaultTokens by the model's configuration. 0 is no limit.
	maxTokens, defaultTokens int
	stops                    []string
	endTokens                []int32
}

func defaults() settings {
	return settings{logger: zap.NewNop(), sequences: DefaultSequences, chunkTokens: 256, keptTokens: 16384, sampling: sampling{topP: 1, penalty: 1}}
}

func (s settings) with(now moment, options []Option) (settings, error) {
	for _, o := range options {
		switch {
		case o.apply == nil:
		case o.when&now == 0 && now == atLoad:
			return s, invalid("%s is for one call, not for opening a model", o.name)
		case o.when&now == 0:
			return s, invalid("%s is for opening a model, not for one call", o.name)
		default:
			o.apply(&s)
		}
	}
	return s, s.check()
}

func (s *settings) check() error {
	within := func(value, low, high float64) bool { return value >= low && value <= high }
	switch {
	case !within(s.temperature, 0, math.MaxFloat32):
		return invalid("the temperature is %v, but must be 0 or more", s.temperature)
	case s.topK < 0:
		return invalid("top-k is %d, but may not be negative", s.topK)
	case !within(s.topP, 0, 1):
		return invalid("top-p is %v, but must be from 0 to 1", s.topP)
	case !within(s.minP, 0, 1):
		return invalid("min-p is %v, but must be from 0 to 1", s.minP)
	case !within(s.penalty, 1e-6, 1e6):
		return invalid("the repetition penalty is %v, but must be positive and at most a million", s.penalty)
	case s.maxTokens < 0 || s.defaultTokens < 0:
		return invalid("the most tokens of a reply is %d, but may not be negative", min(s.maxTokens, s.defaultTokens))
	case s.sequences < 1 || s.chunkTokens < 1:
		return invalid("there may be %d sequences and a chunk has %d tokens, but each must be at least 1", s.sequences, s.chunkTokens)
	case s.keptTokens < 0 || s.contextTokens < 0:
		return invalid("%d tokens are kept and the context has %d, but neither may be negative", s.keptTokens, s.contextTokens)
	case slices.Contains(s.stops, ""):
		return invalid("a stop string is empty")
	}
	return s.checkSpeech()
}

// WithSessionOptions sets threads, providers, precision and limits, when the model is opened.
func WithSessionOptions(options ...session.Option) Option {
	return Option{"WithSessionOptions", atLoad, func(s *settings) { s.sessionOptions = append(s.sessionOptions, options...) }}
}

// WithHubOptions says how the hub is reached, when the model is opened.
func WithHubOptions(options ...hub.Option) Option {
	return Option{"WithHubOptions", atLoad, func(s *settings) { s.hubOptions = append(s.hubOptions, options...) }}
}

// WithLogger warns, when the model is opened, of what will make it slow.
func WithLogger(logger *zap.Logger) Option {
	return Option{"WithLogger", atLoad, func(s *settings) { s.logger = cmp.Or(logger, s.logger) }}
}

// DefaultSequences is how many sequences a decoder-only model works on at once.
const DefaultSequences = 16

// WithSequences sets, when a decoder-only model is opened, how many sequences it works on at once. More wait their turn.
func WithSequences(count int) Option {
	return Option{"WithSequences", atLoad, func(s *settings) { s.sequences = count }}
}

// WithChunkTokens sets, when a decoder-only model is opened, how many tokens of a prompt one pass reads, in place of 256.
// That bounds the working memory. While other sequences wait for their next token, a pass reads half as many.
func WithChunkTokens(tokens int) Option {
	return Option{"WithChunkTokens", atLoad, func(s *settings) { s.chunkTokens = tokens }}
}

// WithKeptTokens sets, when a decoder-only model is opened, how many tokens of finished sequences stay in the KV cache
// for later prompts that start alike, in place of 16,384. The last sequence stays whatever its length. With 0, no call
// reuses anything of another.
func WithKeptTokens(tokens int) Option {
	return Option{"WithKeptTokens", atLoad, func(s *settings) { s.keptTokens = tokens }}
}

// WithContextLength replaces, when a model is opened, the most tokens of a prompt with its reply, or for an
// encoder-decoder model of each. 0 keeps the model's own.
func WithContextLength(tokens int) Option {
	return Option{"WithContextLength", atLoad, func(s *settings) { s.contextTokens = tokens }}
}

// WithChatTemplate replaces the model's Jinja template, when the model is opened.
func WithChatTemplate(source string) Option {
	return Option{"WithChatTemplate", atLoad, func(s *settings) { s.template = source }}
}

// WithTemplateFlags sets variables that a chat template reads, such as "enable_thinking".
func WithTemplateFlags(flags map[string]bool) Option {
	flags = maps.Clone(flags)
	return Option{"WithTemplateFlags", atLoad | atCall, func(s *settings) { s.templateFlags = flags }}
}

// WithMaxTokens ends a reply after so many tokens. 0 leaves that to the model's configuration, and to its context.
func WithMaxTokens(tokens int) Option {
	return Option{"WithMaxTokens", atLoad | atCall, func(s *settings) { s.maxTokens = tokens }}
}

// WithStop ends a reply just before the first of these texts, wherever in the tokens it starts.
func WithStop(texts ...string) Option {
	texts = slices.Clone(texts)
	return Option{"WithStop", atLoad | atCall, func(s *settings) { s.stops = texts }}
}

// WithEndTokens replaces the tokens that end a reply. With none, only a limit or a stop string does.
func WithEndTokens(ids ...int32) Option {
	ids = append([]int32{}, ids...)
	return Option{"WithEndTokens", atLoad | atCall, func(s *settings) { s.endTokens = ids }}
}

// WithTemperature divides the logits before a token is drawn. 0 always takes the likeliest.
func WithTemperature(temperature float64) Option {
	return Option{"WithTemperature", atLoad | atCall, func(s *settings) { s.temperature = temperature }}
}

// WithTopK draws from the k likeliest tokens alone. 0 keeps all.
func WithTopK(k int) Option {
	return Option{"WithTopK", atLoad | atCall, func(s *settings) { s.topK = k }}
}

// WithTopP draws from the fewest of the likeliest tokens whose probabilities add up to p. 1 keeps all.
func WithTopP(p float64) Option {
	return Option{"WithTopP", atLoad | atCall, func(s *settings) { s.topP = p }}
}

// WithMinP leaves out the tokens that are less than p times as likely as the likeliest. 0 keeps all.
func WithMinP(p float64) Option {
	return Option{"WithMinP", atLoad | atCall, func(s *settings) { s.minP = p }}
}

// WithRepetitionPenalty makes the tokens of the prompt and of the reply so far less likely, as in transformers: a
// positive logit is divided by the penalty and a negative one multiplied. 1 changes nothing.
func WithRepetitionPenalty(penalty float64) Option {
	return Option{"WithRepetitionPenalty", atLoad | atCall, func(s *settings) { s.penalty = penalty }}
}

// WithSeed makes the draws of each call the same.
func WithSeed(seed uint64) Option {
	return Option{"WithSeed", atLoad | atCall, func(s *settings) { s.seed = &seed }}
}
