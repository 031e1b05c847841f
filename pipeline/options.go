package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/session"
)

// DefaultBatchTokens suits a CPU, whose caches hold the activations of a batch of this size.
const DefaultBatchTokens = 1024

type task string

const (
	embedding           task = "embedding"
	reranking           task = "reranking"
	textClassification  task = "text classification"
	entityRecognition   task = "entity recognition"
	imageClassification task = "image classification"
	objectDetection     task = "object detection"
)

var textTasks = []task{embedding, reranking, textClassification, entityRecognition}

// moment is when an option is given.
type moment int

const (
	atLoad moment = 1 << iota
	atCall
)

// Option adjusts a pipeline. Unless it says otherwise, it may be given when the pipeline is made or for one call.
// One that does not apply is an error.
type Option struct {
	name  string
	when  moment
	tasks []task // nil for all
	apply func(*settings)
}

type settings struct {
	task           task
	session        *session.Session
	ownsSession    bool
	sessionOptions []session.Option
	hubOptions     []hub.Option
	logger         *zap.Logger
	concurrency    int
	progress       func(done, total int)

	maxLength, batchTokens int
	refuseLong             bool
	report                 *Report

	pooling    Pooling
	normalize  *bool
	prompt     *string
	promptName string

	top         int
	raw         bool
	threshold   float32
	aggregation Aggregation
}

func defaults(t task) settings {
	return settings{task: t, logger: zap.NewNop(), concurrency: 1, batchTokens: DefaultBatchTokens, threshold: 0.5}
}

func (s settings) with(now moment, options []Option) (settings, error) {
	for _, o := range options {
		switch {
		case o.apply == nil:
		case o.tasks != nil && !slices.Contains(o.tasks, s.task):
			return s, fmt.Errorf("%s does not apply to %s", o.name, s.task)
		case o.when&now == 0 && now == atLoad:
			return s, fmt.Errorf("%s is for one call, not for making a pipeline", o.name)
		case o.when&now == 0:
			return s, fmt.Errorf("%s is for making a pipeline, not for one call", o.name)
		default:
			o.apply(&s)
		}
	}
	switch {
	case s.concurrency < 1 || s.batchTokens < 1:
		return s, fmt.Errorf("the concurrency is %d and a batch has %d tokens, but each must be at least 1", s.concurrency, s.batchTokens)
	case s.maxLength < 0 || s.top < 0:
		return s, fmt.Errorf("the maximum length is %d and the number of results %d, but neither may be negative", s.maxLength, s.top)
	case s.aggregation < 0 || s.aggregation > EachToken:
		return s, fmt.Errorf("there is no aggregation %d", s.aggregation)
	case now == atLoad && s.session != nil && s.sessionOptions != nil:
		return s, errors.New("WithSessionOptions cannot change the session of WithSession")
	}
	return s, nil
}

// WithSessionOptions sets threads, providers, precision and limits, when the pipeline is made.
func WithSessionOptions(options ...session.Option) Option {
	return Option{"WithSessionOptions", atLoad, nil, func(s *settings) { s.sessionOptions = append(s.sessionOptions, options...) }}
}

// WithSession makes the pipeline on a session that holds the model already. It stays the caller's to close.
func WithSession(loaded *session.Session) Option {
	return Option{"WithSession", atLoad, nil, func(s *settings) { s.session = loaded }}
}

// WithHubOptions says how the hub is reached, when the pipeline is made.
func WithHubOptions(options ...hub.Option) Option {
	return Option{"WithHubOptions", atLoad, nil, func(s *settings) { s.hubOptions = append(s.hubOptions, options...) }}
}

// WithLogger warns, when the pipeline is made, of what the model's files leave to be assumed.
func WithLogger(logger *zap.Logger) Option {
	return Option{"WithLogger", atLoad, nil, func(s *settings) { s.logger = cmp.Or(logger, s.logger) }}
}

// WithConcurrency lets a call run so many batches at once, in place of one. They share the threads of all
// sessions, and keep them busier than one batch does.
func WithConcurrency(batches int) Option {
	return Option{"WithConcurrency", atLoad | atCall, nil, func(s *settings) { s.concurrency = batches }}
}

// WithProgress tells how many of a call's texts or images are done, after each batch and never twice at once.
func WithProgress(report func(done, total int)) Option {
	return Option{"WithProgress", atCall, nil, func(s *settings) { s.progress = report }}
}

// WithBatchTokens bounds a batch, with its padding, and so the memory of a run. A longer text runs alone.
// The default is [DefaultBatchTokens]; a GPU needs many times that to be busy.
func WithBatchTokens(tokens int) Option {
	return Option{"WithBatchTokens", atLoad | atCall, textTasks, func(s *settings) { s.batchTokens = tokens }}
}

// WithMaxLength replaces the model's own maximum length of a text, in tokens with the special ones. 0 keeps that.
func WithMaxLength(tokens int) Option {
	return Option{"WithMaxLength", atLoad | atCall, textTasks, func(s *settings) { s.maxLength = cmp.Or(tokens, s.maxLength) }}
}

// WithTruncation says whether a text over the maximum length is cut, as it is by default, or is a [TooLongError].
func WithTruncation(cut bool) Option {
	return Option{"WithTruncation", atLoad | atCall, textTasks, func(s *settings) { s.refuseLong = !cut }}
}

// WithReport has a call say how many tokens it read, and which texts it cut.
func WithReport(report *Report) Option {
	return Option{"WithReport", atCall, textTasks, func(s *settings) { s.report = report }}
}

// WithPooling replaces the model's own pooling, when an Embedder is made.
func WithPooling(pooling Pooling) Option {
	return Option{"WithPooling", atLoad, []task{embedding}, func(s *settings) { s.pooling = pooling }}
}

// WithNormalization says, when an Embedder is made, whether its vectors are scaled to length 1. By default the model decides.
func WithNormalization(normalize bool) Option {
	return Option{"WithNormalization", atLoad, []task{embedding}, func(s *settings) { s.normalize = &normalize }}
}

// WithPrompt puts a text before each that is embedded, such as E5's "query: ", in place of the model's default prompt.
func WithPrompt(prompt string) Option {
	return Option{"WithPrompt", atLoad | atCall, []task{embedding}, func(s *settings) { s.prompt, s.promptName = &prompt, "" }}
}

// WithPromptName is [WithPrompt] for one of the prompts in the model's configuration, such as "query".
func WithPromptName(name string) Option {
	return Option{"WithPromptName", atLoad | atCall, []task{embedding}, func(s *settings) { s.prompt, s.promptName = nil, name }}
}

var scoringTasks = []task{reranking, textClassification, imageClassification}

// WithTop keeps only the best classes or documents. 0, the default, keeps all.
func WithTop(count int) Option {
	return Option{"WithTop", atLoad | atCall, scoringTasks, func(s *settings) { s.top = count }}
}

// WithLogits gives a classifier's or a reranker's scores as the network does, with no softmax or sigmoid.
func WithLogits() Option {
	return Option{"WithLogits", atLoad | atCall, scoringTasks, func(s *settings) { s.raw = true }}
}

// WithThreshold keeps the objects whose score is above it. The default is 0.5.
func WithThreshold(score float32) Option {
	return Option{"WithThreshold", atLoad | atCall, []task{objectDetection}, func(s *settings) { s.threshold = score }}
}

// WithAggregation says how a word's tokens decide its label. The default is [FirstToken].
func WithAggregation(a Aggregation) Option {
	return Option{"WithAggregation", atLoad | atCall, []task{entityRecognition}, func(s *settings) { s.aggregation = a }}
}
