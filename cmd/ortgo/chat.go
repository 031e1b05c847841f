package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/term"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/generate"
)

type chatFlags struct {
	session                          sessionFlags
	prompt, system, templateFile     string
	complete                         bool
	maxTokens, topK                  int
	temperature, topP, minP, penalty float64
	seed                             uint64
	stops                            []string
}

func chatCommand() *cobra.Command {
	var f chatFlags
	c := &cobra.Command{
		Use:   "chat MODEL",
		Short: "Talk with a language model",
		Long: `Talk with a language model. Each line of standard input is a message, and Ctrl-C cuts a reply short.
With --prompt, print one reply and end.

MODEL is a folder from optimum, transformers.js or onnxruntime-genai, or hf:OWNER/NAME[/FILE]. Its own configuration
gives the chat template and the defaults for sampling.`,
		Example: `  ortgo chat smollm2
  ortgo chat smollm2 --prompt "Why is the sea salty?" --temperature 0.7 --seed 1
  ortgo chat smollm2 --system "Sum up the text." --prompt - < report.txt
  ortgo chat distilgpt2 --complete --prompt "The tide comes in because" --max-tokens 40`,
		Args:              modelArgument(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE:              f.run,
	}
	f.session.register(c)
	flags := c.Flags()
	flags.StringVar(&f.prompt, "prompt", "", "answer this `TEXT`, or with - all of standard input, and end")
	flags.StringVar(&f.system, "system", "", "start with this `TEXT` as the system's message")
	flags.BoolVar(&f.complete, "complete", false, "continue the text of --prompt, with no chat template")
	flags.StringVar(&f.templateFile, "chat-template", "", "use the Jinja template in `FILE` in place of the model's")
	flags.IntVar(&f.maxTokens, "max-tokens", 0, "end a reply after `N` tokens")
	flags.StringArrayVar(&f.stops, "stop", nil, "end a reply just before this `TEXT`; may be repeated")
	flags.Float64Var(&f.temperature, "temperature", 0, "draw tokens at the temperature `T`; 0 takes the likeliest")
	flags.IntVar(&f.topK, "top-k", 0, "draw from the `K` likeliest tokens; 0 keeps all")
	flags.Float64Var(&f.topP, "top-p", 0, "draw from the likeliest tokens whose probabilities add up to `P`")
	flags.Float64Var(&f.minP, "min-p", 0, "leave out tokens that are less than `P` times as likely as the likeliest")
	flags.Float64Var(&f.penalty, "repetition-penalty", 0, "make tokens that have occurred less likely by the factor `X`; 1 does not")
	flags.Uint64Var(&f.seed, "seed", 0, "make the draws the same for the same `N`")
	return c
}

// options leaves to the model's configuration whatever has no flag.
func (f *chatFlags) options(c *cobra.Command) ([]generate.Option, error) {
	options := generateOptions(c, &f.session)
	for name, option := range map[string]generate.Option{
		"max-tokens": generate.WithMaxTokens(f.maxTokens), "stop": generate.WithStop(f.stops...), "seed": generate.WithSeed(f.seed),
		"temperature": generate.WithTemperature(f.temperature), "repetition-penalty": generate.WithRepetitionPenalty(f.penalty),
		"top-k": generate.WithTopK(f.topK), "top-p": generate.WithTopP(f.topP), "min-p": generate.WithMinP(f.minP),
	} {
		if c.Flags().Changed(name) {
			options = append(options, option)
		}
	}
	if !c.Flags().Changed("chat-template") {
		return options, nil
	}
	file, err := os.Open(f.templateFile)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	source, err := readText(file)
	if err == nil && source == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.templateFile, err)
	}
	return append(options, generate.WithChatTemplate(source)), nil
}

func generateOptions(c *cobra.Command, s *sessionFlags) []generate.Option {
	return []generate.Option{generate.WithSessionOptions(s.options()...), generate.WithHubOptions(hubOptions(c)...), generate.WithLogger(logger(c))}
}

// readText reads a file in any encoding that textfile knows, and ends its lines with "\n", but for the last.
func readText(r io.Reader) (string, error) {
	const longest = 64 << 20
	var lines []string
	size := 0
	for line, err := range textfile.Lines(r, false) {
		size += len(line.Text) + 1
		if err != nil {
			return "", err
		} else if size > longest {
			return "", fmt.Errorf("the text has more than %d bytes", longest)
		}
		lines = append(lines, line.Text)
	}
	return strings.Join(lines, "\n"), nil
}

func (f *chatFlags) run(c *cobra.Command, args []string) (err error) {
	changed := c.Flags().Changed
	if err := f.session.validate(c); err != nil {
		return err
	} else if f.complete && (!changed("prompt") || changed("system") || changed("chat-template")) {
		return usagef("--complete needs --prompt, and excludes --system and --chat-template")
	}
	options, err := f.options(c)
	if err == nil && f.prompt == "-" {
		f.prompt, err = readText(c.InOrStdin())
	}
	if err != nil {
		return err
	}
	if changed("prompt") && !f.complete && strings.TrimSpace(f.prompt) == "" {
		return errors.New("--prompt has no text to answer")
	}
	m, err := generate.Open(c.Context(), args[0], options...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	if f.complete {
		_, err := printReply(c, m.Complete(c.Context(), f.prompt))
		return err
	}
	var messages []generate.Message
	if changed("system") {
		messages = append(messages, generate.Message{Role: "system", Content: f.system})
	}
	first := append(slices.Clip(messages), generate.Message{Role: "user", Content: f.prompt})
	if _, err := m.ChatPrompt(first); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w. Use --complete with --prompt, or give --chat-template", err)
	} else if err != nil {
		return err
	}
	if changed("prompt") {
		_, err := printReply(c, m.Chat(c.Context(), first))
		return err
	}
	return converse(c, m, messages)
}

// converse answers each line. On a terminal, a message that fails is left out and the conversation goes on.
func converse(c *cobra.Command, m *generate.Model, messages []generate.Message) error {
	interactive := isTerminalFile(c.InOrStdin())
	invite := func() {
		if interactive {
			c.PrintErr("> ")
		}
	}
	invite()
	for line, err := range textfile.Lines(c.InOrStdin(), false) {
		if err != nil {
			return err
		}
		if strings.TrimSpace(line.Text) == "" {
			invite()
			continue
		}
		asked := append(slices.Clip(messages), generate.Message{Role: "user", Content: line.Text})
		ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt)
		answer, err := printReply(c, m.Chat(ctx, asked))
		stop()
		switch {
		case err == nil || interactive && errors.Is(err, context.Canceled):
			messages = append(asked, generate.Message{Role: "assistant", Content: answer})
		case interactive:
			logger(c).Error(err.Error())
		default:
			return err
		}
		invite()
	}
	return nil
}

func isTerminalFile(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printReply prints the pieces as they come, and returns their text.
func printReply(c *cobra.Command, pieces iter.Seq2[generate.Piece, error]) (_ string, err error) {
	out, start := c.OutOrStdout(), time.Now()
	var text strings.Builder
	var result generate.Result
	for piece, failed := range pieces {
		text.WriteString(piece.Text)
		if isTerminalFile(out) {
			piece.Text = strings.Map(harmless, piece.Text)
		}
		_, err = io.WriteString(out, piece.Text)
		err = errors.Join(failed, err)
		if err != nil {
			break
		} else if piece.Result != nil {
			result = *piece.Result
		}
	}
	if err == nil || text.Len() > 0 {
		_, unwritten := fmt.Fprintln(out)
		err = errors.Join(err, unwritten)
	}
	if err != nil {
		return text.String(), err
	}
	if result.Reason == generate.ContextFull {
		logger(c).Warn("the reply was cut short, since the model's context is full")
	}
	logger(c).Info("replied", zap.String("end", string(result.Reason)), zap.Int("prompt_tokens", result.PromptTokens),
		zap.Int("cached_tokens", result.CachedTokens), zap.Int("tokens", result.Tokens), zap.Duration("took", time.Since(start)))
	return text.String(), nil
}

// harmless keeps a model's text from giving orders to a terminal.
func harmless(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}
