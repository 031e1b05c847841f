package pipeline

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/texttest"
	"github.com/ortgo/ortgo/session"
)

func folder(t *testing.T, head texttest.Head, more ...string) string {
	return onnxtest.Write(t, texttest.Files("", head, more...))
}

// modules returns the files for a Transformer, Pooling in folder p, and more modules in folders named as they are.
func modules(pooling string, more ...string) []string {
	list := `[{"type": "sentence_transformers.models.Transformer"}, {"path": "p", "type": "sentence_transformers.models.Pooling"}`
	for _, kind := range more {
		list += fmt.Sprintf(`, {"path": %q, "type": "sentence_transformers.models.%s"}`, kind, kind)
	}
	return []string{"modules.json", list + "]", "p/config.json", pooling}
}

func safetensors(header string, values ...float32) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + string(onnxtest.Raw(values...))
}

func wantText(t *testing.T, got any, err error, want string) {
	t.Helper()
	if text := fmt.Sprintf("%.4v", got); err == nil && text != want || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %s, %v; want %s", text, err, want)
	}
}

func TestEmbedderFollowsTheConfiguration(t *testing.T) {
	const weights = `{"linear.weight": {"dtype": "F32", "shape": [1, 3], "data_offsets": [0, 12]}, "linear.bias": {"dtype": "F32", "shape": [1], "data_offsets": [12, 16]}}`
	dense := func(activation, file string) []string {
		return append(modules("{}", "Dense"), "Dense/model.safetensors", file,
			"Dense/config.json", `{"in_features": 3, "out_features": 1, "activation_function": "torch.nn.modules.`+activation+`"}`)
	}
	prompts := []string{"config_sentence_transformers.json", `{"prompts": {"query": "c ", "none": ""}, "default_prompt_name": "query"}`}
	for _, c := range []struct {
		files  []string
		option Option
		want   string
	}{
		{want: "[[0.7071 0.7071 0] [0 0 1]]"},
		{option: WithNormalization(false), want: "[[1.5 1.5 0] [0 0 2]]"},
		{files: modules("{}"), want: "[[1.5 1.5 0] [0 0 2]]"},
		{files: modules("{}"), option: WithPooling(LastTokenPooling), want: "[[-1 0 0] [-1 0 0]]"},
		{files: modules(`{"pooling_mode_max_tokens": true, "pooling_mode_cls_token": true}`), want: "[[1 0 0 6 6 0] [1 0 0 1 0 6]]"},
		{files: modules(`{"pooling_mode": ["mean_sqrt_len_tokens", "weightedmean"]}`), want: "[[3 3 0 0.9 1.8 0] [0 0 3.464 -0.3333 0 2]]"},
		{files: modules(`{"pooling_mode": "max"}`, "Normalize"), want: "[[0.7071 0.7071 0] [0.1644 0 0.9864]]"},
		{files: append(modules("{}"), prompts...), want: "[[1.2 1.2 1.2] [0 0 3]]"},
		{files: append(modules("{}"), prompts...), option: WithPromptName("none"), want: "[[1.5 1.5 0] [0 0 2]]"},
		{files: append(modules(`{"include_prompt": false}`), prompts...), want: "[[1.667 2 0] [-0.5 0 3]]"},
		{files: append(modules("{}"), "sentence_bert_config.json", "\ufeff"+`{"max_seq_length": 3}`), want: "[[2 0 0] [0 0 2]]"},
		{files: append(modules("{}"), "tokenizer_config.json", `{"model_max_length": 3, "truncation_side": "left"}`), want: "[[0 2 0] [0 0 2]]"},
		{files: append(modules("{}"), "onnx/model.onnx", string(texttest.Network(texttest.States, 3, 7))), want: "[[1.5 1.5 0] [0 0 2]]"},
		{files: dense("activation.ReLU", safetensors(weights, 2, 4, -8, 1)), want: "[[10] [0]]"},

		{files: dense("activation.ReLU", safetensors(weights, 2, 4)), want: "cut short in linear.weight"},
		{files: dense("activation.ReLU", "junk"), want: "not a safetensors file"},
		{files: dense("activation.Mish", ""), want: "activation.Mish"},
		{files: modules("{}", "LayerNorm"), want: "module 2 of modules.json"},
		{files: modules("{}")[:2], want: "has no p/config.json"},
		{files: modules(`{"pooling_mode": "attention"}`), want: `pooling "attention" is none of`},
		{files: []string{"modules.json", "[{"}, want: "modules.json: unexpected end"},
		{files: []string{"onnx/model.onnx", string(texttest.Network(texttest.TokenLogits, "b", "s"))}, want: `embedding needs the output "last_hidden_state"`},
		{files: prompts, option: WithPromptName("document"), want: `its prompts are ["none" "query"]`},
		{option: WithMaxLength(9), want: "positions for 8 tokens"},
		{option: WithMaxLength(2), want: "special tokens take 2"},
		{option: WithTop(1), want: "WithTop does not apply to embedding"},
		{option: WithReport(new(Report)), want: "is for one call"},
	} {
		var vectors [][]float32
		e, err := NewEmbedder(t.Context(), folder(t, texttest.States, c.files...), c.option)
		if err == nil {
			vectors, err = e.Embed(t.Context(), []string{"a b", "c"})
			if err == nil && e.Dimensions() != len(vectors[0]) {
				t.Errorf("Dimensions is %d for %v", e.Dimensions(), vectors)
			}
		}
		wantText(t, vectors, err, c.want)
	}
}

func TestBatchesDoNotChangeAnswers(t *testing.T) {
	e, random := modeltest.Must(NewEmbedder(t.Context(), folder(t, texttest.States))), rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 200)
	for i := range texts {
		for range random.IntN(9) {
			texts[i] += []string{"a ", "b ", "c "}[random.IntN(3)]
		}
	}
	last := 0
	vectors := modeltest.Must(e.Embed(t.Context(), texts, WithBatchTokens(128), WithConcurrency(3), WithProgress(func(done, _ int) { last = done })))
	for i, vector := range vectors {
		if alone := modeltest.Must(e.Embed(t.Context(), texts[i:i+1]))[0]; !slices.Equal(vector, alone) || last != len(texts) {
			t.Fatalf("%q: got %v after %d texts, want %v", texts[i], vector, last, alone)
		}
	}
	none, err := e.Embed(t.Context(), nil)
	wantText(t, none, err, "[]")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := e.Embed(ctx, texts, WithBatchTokens(8), WithProgress(func(int, int) { cancel() })); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call: %v", err)
	}
	if _, err := e.Embed(t.Context(), texts); e.Close() != nil || err != nil {
		t.Fatal(err)
	}
	if _, err := e.Embed(t.Context(), texts); !errors.Is(err, session.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestPlan(t *testing.T) {
	lengths := []int{10, 500, 11, 2000, 10, 480, 495, 100}
	for _, c := range []struct {
		feed feed
		want string
	}{
		{feed{masked: true}, "[[3] [1 6] [5] [7] [2 0 4]]"},
		{feed{}, "[[3] [1] [6] [5] [7] [2] [0 4]]"},
		{feed{masked: true, rows: 3, length: 2000}, "[[3 1 6] [5 7 2] [0 4]]"},
	} {
		if got := fmt.Sprint(c.feed.plan(lengths, 1024)); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.feed, got, c.want)
		}
	}
}

func TestTruncationIsReported(t *testing.T) {
	e, texts := modeltest.Must(NewEmbedder(t.Context(), folder(t, texttest.States))), []string{"a", strings.Repeat("b ", 10)}
	var report Report
	if _, err := e.Embed(t.Context(), texts, WithReport(&report)); err != nil || fmt.Sprint(report) != "{11 [{1 12 8}]}" {
		t.Errorf("got %v, %v", report, err)
	}
	_, err := e.Embed(t.Context(), texts, WithTruncation(false))
	if long, ok := errors.AsType[*TooLongError](err); !ok || long.Truncation != report.Truncated[0] || !errors.Is(err, session.ErrInvalidInput) {
		t.Errorf("got %v", err)
	}
}

func TestReranker(t *testing.T) {
	for config, want := range map[string]string{
		"{}": "[{2 1} {0 0.9975}]",
		`{"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"}`: "[{2 12} {0 6}]",
	} {
		r := modeltest.Must(NewReranker(t.Context(), folder(t, texttest.Score, "config.json", config)))
		ranked := modeltest.Must(r.Rerank(t.Context(), "a", []string{"b", "c", "b b", "b c"}, WithTop(2)))
		if got := fmt.Sprint(convert(ranked, func(r Ranked) string { return fmt.Sprintf("{%d %.4g}", r.Index, r.Score) })); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if _, err := NewReranker(t.Context(), folder(t, texttest.Logits)); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a classifier as a reranker: %v", err)
	}
}

func showClasses(classes []Class) string {
	return strings.Join(convert(classes, func(c Class) string { return fmt.Sprintf("%s=%.3g", c.Label, c.Score) }), " ")
}

func TestTextClassifier(t *testing.T) {
	for config, want := range map[string]string{
		`{"id2label": {"1": "good"}}`:                    "good=0.995 LABEL_0=0.00247 LABEL_2=0.00247",
		`{"problem_type": "multi_label_classification"}`: "LABEL_1=0.998 LABEL_0=0.5 LABEL_2=0.5",
		`{"problem_type": "regression"}`:                 "LABEL_1=6 LABEL_0=0 LABEL_2=0",
	} {
		c := modeltest.Must(NewTextClassifier(t.Context(), folder(t, texttest.Logits, "config.json", config)))
		if got := showClasses(modeltest.Must(c.Classify(t.Context(), []string{"a a", "b"}))[1]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEntities(t *testing.T) {
	// The words a, b and c have the three labels.
	for _, c := range []struct {
		labels, text string
		aggregation  Aggregation
		want         string
	}{
		{`"O", "B-X", "I-X"`, "é b  c a c b", FirstToken, "[X 3:7 b  c X 10:11 c X 12:13 b]"},
		{`"O", "B-X", "I-X"`, "ac bc", FirstToken, "[X 3:5 bc]"},
		{`"O", "B-X", "I-X"`, "ac bc", EachToken, "[X 1:2 c X 3:5 bc]"},
		{`"O", "B-X", "I-X"`, "ac bc", SurestToken, "[X 0:5 ac bc]"},
		{`"O", "B-X", "I-X"`, "ac", MeanOfTokens, "[X 0:2 ac]"},
		{`"I-X", "S-X", "E-X"`, "a c a b b", FirstToken, "[X 0:3 a c X 4:5 a X 6:7 b X 8:9 b]"},
		{`"O", "first-name", "city"`, "b b c", FirstToken, "[first-name 0:3 b b city 4:5 c]"},
		{`"O", "B-X", "I-X"`, "", FirstToken, "[]"},
	} {
		labels := strings.Split(c.labels, ", ")
		config := fmt.Sprintf(`{"id2label": {"0": %s, "1": %s, "2": %s}}`, labels[0], labels[1], labels[2])
		r := modeltest.Must(NewEntityRecognizer(t.Context(), folder(t, texttest.TokenLogits, "config.json", config)))
		entities := modeltest.Must(r.Recognize(t.Context(), []string{c.text}, WithAggregation(c.aggregation)))[0]
		if got := fmt.Sprint(convert(entities, func(e Entity) string { return fmt.Sprintf("%s %d:%d %s", e.Label, e.Start, e.End, e.Text) })); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
	for pair, want := range map[[2]string]bool{{"Par", "is"}: true, {"Paris", ","}: false, {" ", "("}: true, {"在", "北京"}: false, {"e", "\u0301"}: true} {
		if joins(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}
