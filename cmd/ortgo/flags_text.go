package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/pipeline"
)

// gpuBatchTokens is a guess at what keeps a GPU busy. It has not been measured.
const gpuBatchTokens = 16 << 10

var poolings = []string{"mean", "cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"}

// textFlags are shared by the commands that run a pipeline on text.
type textFlags struct {
	maxLength, batchTokens      int
	pooling, prompt, promptName string
	normalize                   bool
}

func (f *textFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.IntVar(&f.maxLength, "max-length", 0, "read up to `N` tokens of a text, in place of the model's own maximum")
	flags.IntVar(&f.batchTokens, "batch-tokens", pipeline.DefaultBatchTokens, "run texts in batches of up to `N` tokens; on a GPU the default is 16384")
	flags.StringVar(&f.pooling, "pooling", "", "pool by this `mode`, in place of the model's own: "+strings.Join(poolings, ", "))
	flags.BoolVar(&f.normalize, "normalize", false, "scale vectors to length 1, or with =false do not; by default the model decides")
	flags.StringVar(&f.prompt, "prompt", "", `put this `+"`TEXT`"+` before each that is embedded, such as "query: "`)
	flags.StringVar(&f.promptName, "prompt-name", "", "use the prompt of this `NAME` in the model's configuration")
	_ = c.RegisterFlagCompletionFunc("pooling", oneOf(poolings...))
}

func (f *textFlags) validate(c *cobra.Command, s *sessionFlags) error {
	changed := c.Flags().Changed
	switch {
	case f.batchTokens < 1 || changed("max-length") && f.maxLength < 1:
		return usagef("--batch-tokens and --max-length must be at least 1")
	case changed("pooling") && !slices.Contains(poolings, f.pooling):
		return usagef("--pooling takes one of %q, not %q", poolings, f.pooling)
	case changed("prompt") && changed("prompt-name"):
		return usagef("--prompt and --prompt-name exclude each other")
	case s.provider != "cpu" && !changed("batch-tokens"):
		f.batchTokens = gpuBatchTokens
	}
	return nil
}

// options are for any pipeline.
func (f *textFlags) options(c *cobra.Command) []pipeline.Option {
	return []pipeline.Option{
		pipeline.WithHubOptions(hubOptions(c)...), pipeline.WithLogger(logger(c)), pipeline.WithMaxLength(f.maxLength), pipeline.WithBatchTokens(f.batchTokens),
	}
}

// embeddingOptions are for an embedder alone.
func (f *textFlags) embeddingOptions(c *cobra.Command) []pipeline.Option {
	options := []pipeline.Option{pipeline.WithPooling(pipeline.Pooling(f.pooling)), pipeline.WithPromptName(f.promptName)}
	if c.Flags().Changed("prompt") {
		options = append(options, pipeline.WithPrompt(f.prompt))
	}
	if c.Flags().Changed("normalize") {
		options = append(options, pipeline.WithNormalization(f.normalize))
	}
	return options
}
