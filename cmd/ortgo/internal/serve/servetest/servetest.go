// Package servetest has clients of the Open Inference Protocol for tests and benchmarks. It shares no code with the server.
package servetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

// Tensor has its data in the raw form.
type Tensor struct {
	Name       string `json:"name"`
	Datatype   string `json:"datatype"`
	Shape      []int  `json:"shape"`
	Parameters struct {
		Size int `json:"binary_data_size"`
	} `json:"parameters"`
	Data []byte `json:"-"`
}

// Refusal is an answer other than success. Status is a number for HTTP, and a code's name for gRPC.
type Refusal struct{ Status, Message string }

func (r *Refusal) Error() string { return r.Status + ": " + r.Message }

// Client asks for all of a model's outputs.
type Client interface {
	Infer(ctx context.Context, model string, inputs ...Tensor) ([]Tensor, error)
}

// HTTP sends and receives binary data.
type HTTP struct {
	Client *http.Client
	URL    string
	Token  string
}

const jsonLengthHeader = "Inference-Header-Content-Length"

func (c HTTP) Infer(ctx context.Context, model string, inputs ...Tensor) ([]Tensor, error) {
	described := make([]Tensor, len(inputs))
	for i, in := range inputs {
		in.Parameters.Size = len(in.Data)
		described[i] = in
	}
	text, err := json.Marshal(map[string]any{"inputs": described, "parameters": map[string]bool{"binary_data_output": true}})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/v2/models/"+model+"/infer", nil)
	if err != nil {
		return nil, err
	}
	readers := []io.Reader{bytes.NewReader(text)}
	request.ContentLength = int64(len(text))
	for _, in := range inputs {
		readers = append(readers, bytes.NewReader(in.Data))
		request.ContentLength += int64(len(in.Data))
	}
	request.Body = io.NopCloser(io.MultiReader(readers...))
	request.Header.Set(jsonLengthHeader, strconv.Itoa(len(text)))
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return readResponse(response)
}

func readResponse(response *http.Response) ([]Tensor, error) {
	body := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	var answer struct {
		Outputs []Tensor
		Error   string
	}
	length, err := strconv.Atoi(response.Header.Get(jsonLengthHeader))
	if err != nil {
		length = body.Len()
	}
	if err := json.Unmarshal(body.Next(length), &answer); err != nil {
		return nil, fmt.Errorf("status %d: %w", response.StatusCode, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, &Refusal{strconv.Itoa(response.StatusCode), answer.Error}
	}
	for i := range answer.Outputs {
		out := &answer.Outputs[i]
		out.Data, out.Parameters.Size = body.Next(out.Parameters.Size), 0
	}
	return answer.Outputs, nil
}

// GRPC sends and receives raw contents.
type GRPC struct {
	Conn    *grpc.ClientConn
	Options []grpc.CallOption
}

// Call sends an encoded message, in parts.
func (c GRPC) Call(ctx context.Context, method string, parts ...[]byte) (answer []byte, err error) {
	options := append([]grpc.CallOption{grpc.ForceCodecV2(bytesCodec{}), grpc.MaxCallRecvMsgSize(1 << 30)}, c.Options...)
	if err := c.Conn.Invoke(ctx, "/inference.GRPCInferenceService/"+method, parts, &answer, options...); err != nil {
		return nil, &Refusal{status.Code(err).String(), status.Convert(err).Message()}
	}
	return answer, nil
}

func (c GRPC) Infer(ctx context.Context, model string, inputs ...Tensor) (outputs []Tensor, err error) {
	parts := [][]byte{onnxtest.Field(1, model)}
	for _, in := range inputs {
		described := onnxtest.Field(1, in.Name).With(2, in.Datatype)
		for _, size := range in.Shape {
			described = described.With(3, size)
		}
		head := protowire.AppendTag(onnxtest.Field(5, described), 7, protowire.BytesType)
		parts = append(parts, protowire.AppendVarint(head, uint64(len(in.Data))), in.Data)
	}
	answer, err := c.Call(ctx, "ModelInfer", parts...)
	fields := Fields(answer)
	for i, described := range fields[5] {
		inner := Fields(described)
		out := Tensor{Name: string(inner[1][0]), Datatype: string(inner[2][0]), Shape: []int{}, Data: fields[6][i]}
		for packed := bytes.Join(inner[3], nil); len(packed) > 0; {
			size, n := protowire.ConsumeVarint(packed)
			out.Shape, packed = append(out.Shape, int(size)), packed[n:]
		}
		outputs = append(outputs, out)
	}
	return outputs, err
}

// Fields returns the values of a well-formed message by their numbers. A number stays encoded.
func Fields(message []byte) map[protowire.Number][][]byte {
	fields := map[protowire.Number][][]byte{}
	for len(message) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(message)
		size := protowire.ConsumeFieldValue(number, kind, message[tagSize:])
		value := message[tagSize : tagSize+size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		fields[number], message = append(fields[number], value), message[tagSize+size:]
	}
	return fields
}

type bytesCodec struct{}

func (bytesCodec) Name() string { return "proto" }

func (bytesCodec) Marshal(parts any) (mem.BufferSlice, error) {
	message := make(mem.BufferSlice, len(parts.([][]byte)))
	for i, part := range parts.([][]byte) {
		message[i] = mem.SliceBuffer(part)
	}
	return message, nil
}

func (bytesCodec) Unmarshal(data mem.BufferSlice, answer any) error {
	*answer.(*[]byte) = data.Materialize()
	return nil
}
