package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/models"
)

// addLabels names the classes of a classifier's outputs, from its graph or from Hugging Face's config.json.
func (s *Server) addLabels(ctx context.Context, m *model, l *loadedModel, log *zap.Logger) {
	labels := map[string]any{}
	var err error
	// Only a matrix can hold scores, so most models need not be read again.
	if slices.ContainsFunc(l.session.Outputs(), mayBeScores) {
		err = models.Borrow(m.source.Path, func(model *graph.Model) error {
			labels = graphLabels(model.Graph)
			return nil
		}, models.WithLimits(s.config.Limits))
	}
	if at := indexOf(l.outputs, "logits"); at >= 0 {
		shape := l.outputs[at].Shape
		if named := configLabels(ctx, m.source.Path); len(named) > 0 && len(shape) > 0 && slices.Contains([]int{len(named), graph.Dynamic}, shape[len(shape)-1]) {
			labels["logits"] = named
		}
	}
	for i, output := range l.outputs {
		if named, ok := labels[output.Name]; ok {
			text, encodeErr := json.Marshal(named)
			l.outputs[i].Labels, err = text, errors.Join(err, encodeErr)
		}
	}
	if err != nil {
		log.Warn("the model's labels cannot be read, and are left out of its metadata", zap.Error(err))
	}
}

func mayBeScores(info graph.ValueInfo) bool {
	return isScores(info.Type) || !info.Type.Ranked || len(info.Type.Dims) == 2
}

// graphLabels returns the classes of each value that holds a classifier's scores, in the order in which they are served.
func graphLabels(g *graph.Graph) map[string]any {
	producers := map[string]*graph.Node{}
	for _, n := range g.Nodes {
		for _, output := range n.Outputs {
			producers[output] = n
		}
	}
	labels := map[string]any{}
	for _, output := range g.Outputs {
		value := output.Name
		// Exporters put these between a classifier and its output. They leave the classes in place.
		for range len(g.Nodes) {
			n := producers[value]
			if n == nil || len(n.Inputs) == 0 || !slices.Contains([]string{"Identity", "Cast", "Normalizer", "Softmax", "Sigmoid"}, n.Op) {
				break
			}
			value = n.Inputs[0]
		}
		n := producers[value]
		if n == nil || n.Domain != "ai.onnx.ml" || n.Outputs[len(n.Outputs)-1] != value || n.Op != "ZipMap" && len(n.Outputs) < 2 {
			continue
		}
		if classes := classesOf(n, output.Type); classes != nil {
			labels[output.Name] = classes
		}
	}
	return labels
}

func classesOf(n *graph.Node, output graph.Type) any {
	if classes := classList[string](n, output, "classlabels_strings"); classes != nil {
		return classes
	}
	if classes := classList[int64](n, output, "classlabels_int64s", "classlabels_ints"); classes != nil {
		return classes
	}
	return nil
}

func classList[T string | int64](n *graph.Node, output graph.Type, attributes ...string) []T {
	for _, name := range attributes {
		classes, _ := n.Attributes[name].([]T)
		switch {
		case len(classes) == 0:
		case n.Op == "ZipMap": // as asTensor orders them
			return slices.Compact(slices.Sorted(slices.Values(classes)))
		case n.Op == "SVMClassifier" && n.Attributes["vectors_per_class"] != nil && n.Attributes["prob_a"] == nil:
			// Its scores are for pairs of classes.
		case len(output.Dims) != 2 || output.Dims[1].Size == graph.Dynamic || output.Dims[1].Size == len(classes):
			return slices.Clone(classes)
		}
	}
	return nil
}

// configLabels returns id2label as a list, or nil if there is none or it has gaps.
func configLabels(ctx context.Context, modelPath string) []string {
	m, err := hub.Open(ctx, modelPath, hub.WithOffline())
	if err != nil {
		return nil
	}
	path, err := m.File(ctx, "config.json")
	if err != nil {
		return nil
	}
	var config struct {
		Labels map[int]string `json:"id2label"`
	}
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &config) != nil {
		return nil
	}
	labels := make([]string, len(config.Labels))
	for i := range labels {
		label, ok := config.Labels[i]
		if !ok {
			return nil
		}
		labels[i] = label
	}
	return labels
}
