package oip

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// The numbers of fields are those of the protocol's open_inference_grpc.proto.
const (
	// ModelInferRequest and ModelInferResponse. ModelReadyRequest and ModelMetadataRequest have the first two.
	fieldModel, fieldVersion, fieldID, fieldParameters = 1, 2, 3, 4
	fieldInputs, fieldWanted, fieldRawInputs           = 5, 6, 7
	fieldOutputs, fieldRawOutputs                      = 5, 6

	// InferInputTensor and InferOutputTensor. TensorMetadata has the first three.
	fieldName, fieldDatatype, fieldShape, fieldTensorParameters, fieldContents = 1, 2, 3, 4, 5
	// InferRequestedOutputTensor.
	fieldWantedParameters = 2
)

// contentsField is a list in InferTensorContents.
type contentsField struct {
	number protowire.Number
	kind   protowire.Type
	name   string
}

var (
	intContents    = contentsField{2, protowire.VarintType, "int_contents"}
	uintContents   = contentsField{4, protowire.VarintType, "uint_contents"}
	contentsFields = map[tensor.DType]contentsField{
		tensor.Bool: {1, protowire.VarintType, "bool_contents"},
		tensor.Int8: intContents, tensor.Int16: intContents, tensor.Int32: intContents,
		tensor.Int64: {3, protowire.VarintType, "int64_contents"},
		tensor.Uint8: uintContents, tensor.Uint16: uintContents, tensor.Uint32: uintContents,
		tensor.Uint64:  {5, protowire.VarintType, "uint64_contents"},
		tensor.Float32: {6, protowire.Fixed32Type, "fp32_contents"},
		tensor.Float64: {7, protowire.Fixed64Type, "fp64_contents"},
		tensor.String:  {8, protowire.BytesType, "bytes_contents"},
	}
)

// ParseModelName reads a ModelReadyRequest or a ModelMetadataRequest.
func ParseModelName(message []byte) (model, version string, err error) {
	err = eachField(message, func(f field) (err error) {
		switch f.number {
		case fieldModel:
			model, err = f.text()
		case fieldVersion:
			version, err = f.text()
		}
		return err
	})
	return model, version, err
}

// ParseProto reads a ModelInferRequest.
func ParseProto(message []byte) (*Request, error) {
	r := new(Request)
	var inputs, raws [][]byte
	err := eachField(message, func(f field) (err error) {
		switch f.number {
		case fieldModel:
			r.Model, err = f.text()
		case fieldVersion:
			r.Version, err = f.text()
		case fieldID:
			r.ID, err = f.text()
		case fieldParameters:
			err = checkEntry(f.bytes)
		case fieldInputs:
			inputs = append(inputs, f.bytes)
		case fieldRawInputs:
			raws = append(raws, f.bytes)
		case fieldWanted:
			err = r.parseWanted(f.bytes)
		}
		if max(len(inputs), len(raws), len(r.Outputs)) > maxTensors {
			return errTooManyTensors
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(raws) > 0 && len(raws) != len(inputs) {
		return nil, fmt.Errorf("the request has %d inputs, but %d raw_input_contents", len(inputs), len(raws))
	}
	r.Inputs = make([]Input, len(inputs))
	for i, message := range inputs {
		in := &r.Inputs[i]
		in.data = typed(message)
		if len(raws) > 0 {
			in.data = raw(raws[i])
		}
		if err := in.parse(message, len(raws) > 0); err != nil {
			return nil, in.blame(err)
		}
	}
	return r, nil
}

// checkEntry looks at an entry in a map of parameters.
func checkEntry(entry []byte) error {
	const fieldKey, fieldValue = 1, 2
	key, zero := "", true
	err := eachField(entry, func(f field) (err error) {
		switch f.number {
		case fieldKey:
			key, err = f.text()
		case fieldValue:
			err = eachField(f.bytes, func(choice field) error {
				zero = choice.bits == 0 && len(choice.bytes) == 0
				return nil
			})
		}
		return err
	})
	return cmp.Or(err, checkParameter(key, zero))
}

func (r *Request) parseWanted(message []byte) error {
	r.Outputs = append(r.Outputs, Wanted{})
	return eachField(message, func(f field) (err error) {
		switch f.number {
		case fieldName:
			r.Outputs[len(r.Outputs)-1].Name, err = f.text()
		case fieldWantedParameters:
			return checkEntry(f.bytes)
		}
		return err
	})
}

func (in *Input) parse(message []byte, isRaw bool) error {
	var datatype string
	err := eachField(message, func(f field) (err error) {
		switch f.number {
		case fieldName:
			in.Name, err = f.text()
		case fieldDatatype:
			datatype, err = f.text()
		case fieldShape:
			return f.each(protowire.VarintType, func(f field) error { return in.addDim(int64(f.bits)) })
		case fieldTensorParameters:
			return checkEntry(f.bytes)
		case fieldContents:
			if isRaw && len(f.bytes) > 0 {
				return errors.New("it has contents, which excludes raw_input_contents")
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return in.check(datatype)
}

// typed is an InferInputTensor whose data is in its contents.
type typed []byte

func (t typed) encodedSize() int { return len(t) }

func (t typed) each(dtype tensor.DType, visit func(element field) error) error {
	want, known := contentsFields[dtype]
	return eachField(t, func(f field) error {
		if f.number != fieldContents {
			return nil
		}
		return eachField(f.bytes, func(f field) error {
			switch {
			case !known:
				return fmt.Errorf("the data of %s must be in raw_input_contents", Datatype(dtype))
			case f.number != want.number:
				return fmt.Errorf("the data of %s must be in %s", Datatype(dtype), want.name)
			}
			return f.each(want.kind, visit)
		})
	})
}

func (t typed) check(in *Input, count int) error {
	found := 0
	err := t.each(in.DType, func(field) error {
		found++
		return nil
	})
	if err == nil && found != count {
		err = in.miscount(count, found)
	}
	return err
}

func (t typed) tensor(in *Input) (*tensor.Tensor, error) {
	f, err := newFiller(in)
	if err != nil {
		return nil, err
	}
	return f.tensor, t.each(in.DType, func(element field) error {
		switch f.class {
		case elements.String:
			f.addString(string(element.bytes))
		case elements.Bool:
			f.addBits(min(element.bits, 1))
		case elements.Float:
			f.addBits(element.bits)
		default:
			return f.addInteger(element.bits)
		}
		return nil
	})
}
