// Package oip reads and writes the messages of the Open Inference Protocol, in JSON with the binary
// tensor extension and in protobuf. It knows nothing of networks or models.
//
// A request is read in two stages. Parsing checks every tensor's data against its shape and allocates
// no elements; only then does the caller, who may first refuse the request, ask for the tensors.
// General decoders cannot do that: they would expand a few megabytes of zeros many times over.
package oip

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/tensor"
)

// These bound what parsing allocates, far above what models have.
const (
	maxTensors = 4096
	maxRank    = 64
	// maxWord is the bytes of an id, a name, a key or a number.
	maxWord = 16 << 10
)

var datatypes = map[tensor.DType]string{
	tensor.Bool: "BOOL", tensor.String: "BYTES",
	tensor.Uint8: "UINT8", tensor.Uint16: "UINT16", tensor.Uint32: "UINT32", tensor.Uint64: "UINT64",
	tensor.Int8: "INT8", tensor.Int16: "INT16", tensor.Int32: "INT32", tensor.Int64: "INT64",
	tensor.Float16: "FP16", tensor.BFloat16: "BF16", tensor.Float32: "FP32", tensor.Float64: "FP64",
}

// Datatype returns the protocol's name for an element type, or "" if it has none.
func Datatype(dtype tensor.DType) string { return datatypes[dtype] }

func parseDatatype(name string) (tensor.DType, error) {
	for dtype, known := range datatypes {
		if name == known {
			return dtype, nil
		}
	}
	return 0, fmt.Errorf("the datatype %.40q is none of BOOL, BYTES, UINT8 to UINT64, INT8 to INT64, FP16, BF16, FP32 and FP64", name)
}

// extensions maps the parameters that change what an answer means to Triton's extensions, which define them.
// Any other parameter is ignored, as the protocol allows.
var extensions = map[string]string{"classification": "classification", "shared_memory_region": "shared memory", sequenceID: "sequence"}

const sequenceID = "sequence_id"

// checkParameter is told whether the value is 0 or "". As a sequence_id, that means that there is no sequence.
func checkParameter(name string, zero bool) error {
	if extension, ok := extensions[name]; ok && (name != sequenceID || !zero) {
		return fmt.Errorf("the parameter %q needs the %s extension, which this server does not have", name, extension)
	}
	return nil
}

// Request asks for one inference. It refers to the bytes that it was parsed from.
type Request struct {
	// Model and Version are empty in JSON, where they are part of the URL.
	Model, Version string
	ID             string
	Inputs         []Input
	// Outputs is empty to ask for all, and Binary then says in which form.
	Outputs []Wanted
	Binary  bool
}

// Wanted names an output, and says whether HTTP is to carry it as binary data.
type Wanted struct {
	Name   string
	Binary bool
}

var errTooManyTensors = fmt.Errorf("the request names more than %d inputs or outputs", maxTensors)

// Input is a tensor that has not been made yet. Its data has as many elements as its shape.
type Input struct {
	Name  string
	DType tensor.DType
	Shape []int

	data content
}

// content is a tensor's data in one of the protocol's forms.
type content interface {
	// check compares the data's size with the shape, which has count elements.
	check(in *Input, count int) error
	tensor(in *Input) (*tensor.Tensor, error)
	encodedSize() int
}

func (in *Input) addDim(size int64) error {
	switch {
	case size < 0 || size > math.MaxInt:
		return fmt.Errorf("the shape has the dimension %d", size)
	case len(in.Shape) == maxRank:
		return fmt.Errorf("the shape has more than %d dimensions", maxRank)
	}
	in.Shape = append(in.Shape, int(size))
	return nil
}

func (in *Input) check(datatype string) (err error) {
	if in.Name == "" {
		return errors.New("it has no name")
	}
	in.DType, err = parseDatatype(datatype)
	if err != nil {
		return err
	}
	count, err := dims.Check(in.Shape)
	if err != nil {
		return err
	}
	return in.data.check(in, count)
}

func (in *Input) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("input %.200q: %w", in.Name, err)
}

func (in *Input) miscount(count, found int) error {
	return fmt.Errorf("the shape %v has %d elements, but the data has %d", in.Shape, count, found)
}

// Bytes is the most memory that Tensor allocates.
func (in *Input) Bytes() int64 {
	bytes := int64(dims.Count(in.Shape)) * int64(in.DType.Size())
	if in.DType == tensor.String {
		bytes += int64(in.data.encodedSize())
	}
	return bytes
}

// Tensor converts the elements. The result may share memory with the request's bytes.
func (in *Input) Tensor() (*tensor.Tensor, error) {
	t, err := in.data.tensor(in)
	return t, in.blame(err)
}

// Response answers a Request. Its tensors are dense, and have types that the protocol knows.
type Response struct {
	Model, Version, ID string
	Outputs            []Output
	// Reserve is asked before elements are copied, for the bytes that they will take, and may refuse.
	Reserve func(bytes int64) error
}

// grow makes room for more bytes.
func (r *Response) grow(data []byte, more int64) ([]byte, error) {
	if int64(cap(data)-len(data)) >= more {
		return data, nil
	}
	size := max(int64(len(data))+more, int64(cap(data))*3/2)
	if r.Reserve != nil {
		if err := r.Reserve(size - int64(cap(data))); err != nil {
			return nil, err
		}
	}
	return append(make([]byte, 0, size), data...), nil
}

// Output is a tensor that was wanted.
type Output struct {
	Wanted
	Tensor *tensor.Tensor
}

// ServerMetadata describes a server.
type ServerMetadata struct {
	Name       string   `json:"name"`
	Version    string   `json:"version"`
	Extensions []string `json:"extensions"`
}

// ModelMetadata describes a model.
type ModelMetadata struct {
	Name     string           `json:"name"`
	Versions []string         `json:"versions"`
	Platform string           `json:"platform"`
	Inputs   []TensorMetadata `json:"inputs"`
	Outputs  []TensorMetadata `json:"outputs"`
}

// TensorMetadata describes an input or an output. A dimension that is not fixed is -1.
type TensorMetadata struct {
	Name     string `json:"name"`
	Datatype string `json:"datatype"`
	Shape    []int  `json:"shape"`
	// Labels names the classes along an output's last axis. It is a JSON array of strings or of numbers.
	Labels json.RawMessage `json:"labels,omitempty"`
}
