package oip

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// Proto returns the parts of a ModelInferResponse. Its data is raw, and is not copied.
func (r *Response) Proto() (parts [][]byte, err error) {
	head := appendField(nil, fieldModel, r.Model)
	head = appendField(head, fieldVersion, r.Version)
	head = appendField(head, fieldID, r.ID)
	parts = make([][]byte, 1)
	for _, out := range r.Outputs {
		data, err := r.rawOf(out.Tensor)
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", out.Name, err)
		}
		head = TensorMetadata{Name: out.Name, Datatype: Datatype(out.Tensor.DType()), Shape: out.Tensor.Shape().Dims()}.appendTo(head, fieldOutputs)
		parts = append(parts, appendHead(nil, fieldRawOutputs, len(data)), data)
	}
	parts[0] = head
	return parts, nil
}

func (t TensorMetadata) appendTo(message []byte, number protowire.Number) []byte {
	var shape []byte
	for _, size := range t.Shape {
		shape = protowire.AppendVarint(shape, uint64(size))
	}
	inner := appendField(appendField(nil, fieldName, t.Name), fieldDatatype, t.Datatype)
	return appendField(message, number, appendField(inner, fieldShape, shape))
}

// FlagProto returns a ServerLiveResponse, a ServerReadyResponse or a ModelReadyResponse.
func FlagProto(flag bool) []byte {
	return numberProto(protowire.EncodeBool(flag))
}

// numberProto returns a message whose one field is a number.
func numberProto(number uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), number)
}

// Proto returns a ServerMetadataResponse.
func (m ServerMetadata) Proto() []byte {
	const name, version, extensions = 1, 2, 3
	return appendField(appendField(appendField(nil, name, m.Name), version, m.Version), extensions, m.Extensions...)
}

// Proto returns a ModelMetadataResponse.
func (m ModelMetadata) Proto() []byte {
	const name, versions, platform, inputs, outputs, properties = 1, 2, 3, 4, 5, 6
	message := appendField(appendField(appendField(nil, name, m.Name), versions, m.Versions...), platform, m.Platform)
	for _, t := range m.Inputs {
		message = t.appendTo(message, inputs)
	}
	for _, t := range m.Outputs {
		message = t.appendTo(message, outputs)
		if t.Labels != nil { // a TensorMetadata has no field for them
			message = appendField(message, properties, appendField(appendField(nil, 1, t.Name+".labels"), 2, []byte(t.Labels)))
		}
	}
	return message
}
