// Package tokens times a language model, from text to text.
package tokens

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/ortgo/ortgo/generate"
	"github.com/ortgo/ortgo/tokenizer"
)

// Report is all that was measured of a model.
type Report struct {
	Model        string `json:"model"`
	Threads      int    `json:"threads"`
	Prompt       string `json:"prompt"`
	PromptTokens int    `json:"prompt_tokens"`
	NewTokens    int    `json:"new_tokens"`
	Rows         []Row  `json:"by_concurrency"`
	PeakRSS      int64  `json:"peak_rss_bytes,omitempty"`
}

// Row has the medians over some rounds. In each, so many sequences start at once. The rates are of them all together.
type Row struct {
	Concurrency int `json:"concurrency"`
	Rounds      int `json:"rounds"`
	// FirstToken is the median sequence's wait.
	FirstToken float64 `json:"first_token_ms"`
	PromptRate float64 `json:"prompt_tokens_per_second"`
	// DecodeRate counts from when every sequence has its first token.
	DecodeRate float64 `json:"decode_tokens_per_second"`
}

// Prompt returns a text of so many tokens.
func Prompt(t *tokenizer.Tokenizer, tokens int) (string, error) {
	const sentence = "The boats came home late in the evening, and the people of the town went down to meet them. "
	text := strings.Repeat(sentence, tokens/8+1)
	encoding, err := t.Encode(text, tokenizer.WithMaxLength(tokens))
	if err != nil {
		return "", err
	}
	end := 0
	for _, offsets := range encoding.Offsets {
		end = max(end, offsets[1])
	}
	return text[:end], nil
}

// Measure adds a row, of as many rounds as start within the duration. The model must reuse no prefix.
func (r *Report) Measure(ctx context.Context, m *generate.Model, concurrency int, duration time.Duration) error {
	var waits, prompts, decodes []float64
	for start := time.Now(); len(waits) == 0 || time.Since(start) < duration; {
		one := round{concurrency: concurrency, wanted: concurrency * r.NewTokens, start: time.Now()}
		if err := one.run(ctx, m, r.Prompt); err != nil {
			return err
		}
		read := one.waits[concurrency-1]
		waits, prompts = append(waits, 1000*median(one.waits)), append(prompts, float64(concurrency*r.PromptTokens)/read)
		decodes = append(decodes, float64(one.tokens)/(one.last-read))
	}
	r.Rows = append(r.Rows, Row{concurrency, len(waits), median(waits), median(prompts), median(decodes)})
	return nil
}

func median(values []float64) float64 {
	values = slices.Sorted(slices.Values(values))
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// A round goes on until it has the tokens that it wants from the time when all its sequences are decoding.
type round struct {
	concurrency, wanted int
	start               time.Time

	mutex sync.Mutex
	// waits and last are seconds from the start.
	waits  []float64
	last   float64
	tokens int
}

func (r *round) run(ctx context.Context, m *generate.Model, prompt string) error {
	var callers sync.WaitGroup
	failures := make([]error, r.concurrency)
	for i := range failures {
		callers.Go(func() {
			first := true
			for piece, err := range m.Complete(ctx, prompt) {
				failures[i] = err
				if err != nil || piece.Result != nil || !r.count(first) {
					return
				}
				first = false
			}
		})
	}
	callers.Wait()
	if at := slices.IndexFunc(failures, func(err error) bool { return err != nil }); at >= 0 {
		return failures[at]
	} else if r.tokens < r.wanted {
		return errors.New("the replies ended too soon to be timed: ask for a shorter prompt, fewer new tokens or fewer sequences")
	}
	return nil
}

// count reports whether more tokens are wanted.
func (r *round) count(first bool) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch now := time.Since(r.start).Seconds(); {
	case first:
		r.waits = append(r.waits, now)
	case len(r.waits) == r.concurrency && r.tokens < r.wanted:
		r.tokens, r.last = r.tokens+1, now
	}
	return r.tokens < r.wanted
}

// WriteText prints the rows as a table.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "prompts of %d tokens, then %d new ones each; threads: %d\n\n", r.PromptTokens, r.NewTokens, r.Threads)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	rows := "sequences\tfirst token, ms\tprompt, tokens/s\tdecoding, tokens/s\tover one\trounds\t\n"
	for _, row := range r.Rows {
		rows += fmt.Sprintf("%d\t%.1f\t%.0f\t%.1f\t%.2f\t%d\t\n",
			row.Concurrency, row.FirstToken, row.PromptRate, row.DecodeRate, row.DecodeRate/r.Rows[0].DecodeRate, row.Rounds)
	}
	_, err := io.WriteString(table, rows)
	err = errors.Join(err, table.Flush())
	if r.PeakRSS > 0 {
		fmt.Fprintf(&text, "\npeak memory: %.0f MB\n", float64(r.PeakRSS)/1e6)
	}
	_, unwritten := io.WriteString(w, text.String())
	return errors.Join(err, unwritten)
}
