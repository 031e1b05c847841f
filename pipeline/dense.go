package pipeline

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/tensor"
)

// dense is a Dense module of sentence-transformers.
type dense struct {
	In         int    `json:"in_features"`
	Out        int    `json:"out_features"`
	Bias       bool   `json:"bias"`
	Activation string `json:"activation_function"`
	Residual   bool   `json:"use_residual"`
	Reads      string `json:"module_input_name"`
	Writes     string `json:"module_output_name"`

	folder   string
	activate func(float32) float32
	// shortcut is the residual's weights, which a layer that keeps the width does without.
	weights, biases, shortcut []float32
}

// activations have the names of PyTorch's classes.
var activations = map[string]func(float32) float32{
	"Identity": func(x float32) float32 { return x },
	"Sigmoid":  sigmoid,
	"Tanh":     func(x float32) float32 { return float32(math.Tanh(float64(x))) },
	"ReLU":     func(x float32) float32 { return max(x, 0) },
	"SiLU":     func(x float32) float32 { return x * sigmoid(x) },
	"GELU":     func(x float32) float32 { return x * float32(math.Erfc(-float64(x)/math.Sqrt2)) / 2 },
}

func activation(files *hub.Model, class string) (func(float32) float32, error) {
	if f := activations[strings.TrimPrefix(path.Ext(class), ".")]; f != nil && strings.HasPrefix(class, "torch.nn.") {
		return f, nil
	}
	return nil, unsupported(files, "the activation %.100q is not supported", class)
}

func (d *dense) readConfig(ctx context.Context, files *hub.Model) (err error) {
	const pooled = "sentence_embedding"
	d.Bias, d.Activation, d.Reads, d.Writes = true, "torch.nn.Tanh", pooled, pooled
	if err := requireJSON(ctx, files, path.Join(d.folder, "config.json"), d); err != nil {
		return err
	}
	if d.Reads != pooled || d.Writes != pooled {
		return unsupported(files, "the layer in %s goes from %.40q to %.40q, but only one on %s is supported", d.folder, d.Reads, d.Writes, pooled)
	}
	d.activate, err = activation(files, d.Activation)
	return err
}

func (d *dense) readWeights(ctx context.Context, files *hub.Model) error {
	local, err := files.File(ctx, path.Join(d.folder, "model.safetensors"))
	if errors.Is(err, fs.ErrNotExist) {
		return unsupported(files, "%s has no model.safetensors, and pytorch_model.bin is not read: save the model again with sentence-transformers", d.folder)
	} else if err != nil {
		return err
	}
	file, err := os.ReadFile(local)
	if err != nil {
		return err
	}
	d.weights, err = readSafetensor(file, "linear.weight", d.Out, d.In)
	if err == nil && d.Bias {
		d.biases, err = readSafetensor(file, "linear.bias", d.Out)
	}
	if err == nil && d.Residual && d.In != d.Out {
		d.shortcut, err = readSafetensor(file, "residual.weight", d.Out, d.In)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", local, err)
	}
	return nil
}

func (d *dense) apply(x []float32) []float32 {
	y := make([]float32, d.Out)
	copy(y, d.biases)
	for i := range y {
		y[i] = d.activate(y[i] + dot(x, d.weights[i*d.In:]))
		if d.shortcut != nil {
			y[i] += dot(x, d.shortcut[i*d.In:])
		} else if d.Residual {
			y[i] += x[i]
		}
	}
	return y
}

var safetensorTypes = map[string]tensor.DType{"F32": tensor.Float32, "F16": tensor.Float16, "BF16": tensor.BFloat16}

// readSafetensor finds a tensor in a file that has the length of its JSON header, the header, and the data.
func readSafetensor(file []byte, name string, shape ...int) ([]float32, error) {
	const prefix = 8
	if len(file) < prefix || binary.LittleEndian.Uint64(file) > uint64(len(file)-prefix) {
		return nil, errors.New("it is cut short, or is not a safetensors file")
	}
	var header map[string]json.RawMessage
	var entry struct {
		DType   string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	end := prefix + int(binary.LittleEndian.Uint64(file))
	if json.Unmarshal(file[prefix:end], &header) != nil || json.Unmarshal(header[name], &entry) != nil {
		return nil, fmt.Errorf("its header does not describe %s", name)
	}
	data, from, to := file[end:], entry.Offsets[0], entry.Offsets[1]
	dtype, known := safetensorTypes[entry.DType]
	switch {
	case !known || !slices.Equal(entry.Shape, shape) || slices.Min(shape) < 1:
		return nil, fmt.Errorf("%s is %.10s%v, but the layer needs F32, F16 or BF16 of shape %v", name, entry.DType, entry.Shape, shape)
	case from < 0 || from > to || to > len(data):
		return nil, fmt.Errorf("it is cut short in %s", name)
	}
	t, err := tensor.FromBytes(dtype, slices.Clone(data[from:to]), shape...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return floatsOf(t)
}
