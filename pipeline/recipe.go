package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/hub"
)

// recipe is what sentence-transformers does around the network. A model lists the steps in modules.json.
type recipe struct {
	sentenceConfig
	files *hub.Model
	// assumed says that there is no such list.
	assumed bool

	maxLength int
	lowerCase bool

	pooling     []Pooling
	poolsPrompt bool
	layers      []layer
}

// sentenceConfig is config_sentence_transformers.json.
type sentenceConfig struct {
	Prompts       map[string]string `json:"prompts"`
	DefaultPrompt string            `json:"default_prompt_name"`
	Activation    string            `json:"activation_fn"`
	Dimensions    int               `json:"truncate_dim"`
}

// layer is a step after pooling: a dense layer, or else normalisation.
type layer struct{ dense *dense }

// findRecipe reads the model's own recipe or that of its origin, or else assumes the usual one.
func (m *model) findRecipe(ctx context.Context) (recipe, error) {
	r, err := readRecipe(ctx, m.files)
	// A folder's answers must not depend on the network.
	if err != nil || !r.assumed || !strings.HasPrefix(m.files.String(), hub.Prefix) || strings.Count(m.config.Origin, "/") != 1 || m.config.Origin == m.files.Repository() {
		return r, err
	}
	origin, err := hub.Open(ctx, hub.Prefix+m.config.Origin, m.hubOptions...)
	if err == nil {
		var original recipe
		original, err = readRecipe(ctx, origin)
		if !errors.Is(err, hub.ErrNotCached) {
			return original, err
		}
	}
	m.logger.Warn("the configuration of the model's origin is not to be had", zap.Error(err))
	return r, ctx.Err()
}

func readRecipe(ctx context.Context, files *hub.Model) (recipe, error) {
	r := recipe{files: files, poolsPrompt: true}
	var modules []struct{ Path, Type string }
	found, err := readJSON(ctx, files, "modules.json", &modules)
	if err != nil {
		return r, err
	}
	if _, err := readJSON(ctx, files, "config_sentence_transformers.json", &r.sentenceConfig); err != nil {
		return r, err
	}
	if !found {
		r.assumed, r.pooling, r.layers = true, []Pooling{MeanPooling}, []layer{{}}
		return r, r.readTransformer(ctx, "")
	}
	for i, module := range modules {
		kind := ""
		if strings.HasPrefix(module.Type, "sentence_transformers.") {
			kind = path.Ext(module.Type)[1:]
		}
		switch {
		case i == 0 && kind == "Transformer":
			err = r.readTransformer(ctx, module.Path)
		case i == 1 && kind == "Pooling":
			err = r.readPooling(ctx, module.Path)
		case i > 1 && kind == "Normalize":
			r.layers = append(r.layers, layer{})
		case i > 1 && kind == "Dense":
			d := &dense{folder: module.Path}
			r.layers, err = append(r.layers, layer{d}), d.readConfig(ctx, files)
		default:
			err = unsupported(files, "module %d of modules.json is %.100q, but only a Transformer, then Pooling, then Dense and Normalize are supported", i, module.Type)
		}
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

func (r *recipe) readTransformer(ctx context.Context, folder string) error {
	var config struct {
		MaxLength  int                        `json:"max_seq_length"`
		LowerCase  bool                       `json:"do_lower_case"`
		Modalities map[string]json.RawMessage `json:"modality_config"`
		Processing map[string]json.RawMessage `json:"processing_kwargs"`
		Query      int                        `json:"query_length"`
		Document   int                        `json:"document_length"`
	}
	if _, err := readJSON(ctx, r.files, path.Join(folder, "sentence_bert_config.json"), &config); err != nil {
		return err
	}
	if config.Modalities["message"] != nil || len(config.Processing) > 0 || config.Query != 0 || config.Document != 0 {
		return unsupported(r.files, "sentence_bert_config.json asks for a chat template, processing_kwargs, query_length or document_length, which are not supported")
	}
	r.maxLength, r.lowerCase = config.MaxLength, config.LowerCase
	return nil
}

func (r *recipe) readPooling(ctx context.Context, folder string) error {
	var config map[string]any
	if err := requireJSON(ctx, r.files, path.Join(folder, "config.json"), &config); err != nil {
		return err
	}
	r.poolsPrompt = config["include_prompt"] != false
	switch modes := config["pooling_mode"].(type) {
	case nil:
		for _, known := range poolings {
			if config[known.flag] == true {
				r.pooling = append(r.pooling, known.Pooling)
			}
		}
	case []any:
		r.pooling = convert(modes, func(mode any) Pooling { return Pooling(fmt.Sprint(mode)) })
	default:
		r.pooling = []Pooling{Pooling(fmt.Sprint(modes))}
	}
	if len(r.pooling) == 0 {
		r.pooling = []Pooling{MeanPooling}
	}
	return nil
}

func (r *recipe) loadLayers(ctx context.Context) error {
	for _, l := range r.layers {
		if l.dense == nil {
			continue
		}
		if err := l.dense.readWeights(ctx, r.files); err != nil {
			return err
		}
	}
	return nil
}

// keepNormalization is for a network that has the layers in it. To normalise twice does no harm, and some exports leave it out.
func (r *recipe) keepNormalization() {
	normalizes := !r.assumed && r.normalizes()
	r.layers = nil
	if normalizes {
		r.layers = []layer{{}}
	}
}

func (r *recipe) normalizes() bool {
	return len(r.layers) > 0 && r.layers[len(r.layers)-1].dense == nil
}

// override applies the caller's choices, and checks the outcome.
func (r *recipe) override(pooling Pooling, normalize *bool) error {
	if pooling != "" {
		r.pooling = []Pooling{pooling}
	}
	if normalize != nil && r.normalizes() {
		r.layers = r.layers[:len(r.layers)-1]
	}
	if normalize != nil && *normalize {
		r.layers = append(r.layers, layer{})
	}
	if len(r.pooling) == 0 {
		return unsupported(r.files, "modules.json has no Pooling, so the model gives no vector for a text")
	}
	known := convert(poolings, func(p knownPooling) Pooling { return p.Pooling })
	for _, mode := range r.pooling {
		if !slices.Contains(known, mode) {
			return unsupported(r.files, "the pooling %.40q is none of %q", mode, known)
		}
	}
	return nil
}

// finish applies the layers to a pooled vector, which it may change.
func (r *recipe) finish(vector []float32) ([]float32, error) {
	for _, l := range r.layers {
		switch {
		case l.dense == nil:
			normalize(vector)
		case l.dense.In != len(vector):
			return nil, fmt.Errorf("%s: the layer in %s takes %d numbers, but is given %d", r.files, l.dense.folder, l.dense.In, len(vector))
		default:
			vector = l.dense.apply(vector)
		}
	}
	return vector[:r.kept(len(vector))], nil
}

// kept is how many of a vector's dimensions the model's configuration keeps.
func (r *recipe) kept(width int) int {
	if r.Dimensions > 0 {
		return min(width, r.Dimensions)
	}
	return width
}
