package onnxgo

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/owulveryck/onnx-go"
	"github.com/stretchr/testify/assert"
	gorgonia "gorgonia.org/tensor"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

type message = onnxtest.Message

// program uses a model as those of onnx-go do.
type program struct {
	*onnx.Model
	backend *Graph
	t       *testing.T
}

func decode(t *testing.T, file []byte, options ...Option) program {
	t.Helper()
	backend := NewGraph(options...)
	p := program{onnx.NewModel(backend), backend, t}
	must(t, p.UnmarshalBinary(file))
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p program) try(inputs ...gorgonia.Tensor) error {
	p.t.Helper()
	for i, input := range inputs {
		must(p.t, p.SetInput(i, input))
	}
	return p.backend.Run()
}

func (p program) run(inputs ...gorgonia.Tensor) []gorgonia.Tensor {
	p.t.Helper()
	must(p.t, p.try(inputs...))
	outputs, err := p.GetOutputTensors()
	must(p.t, err)
	return outputs
}

// want runs the model, and compares its outputs with text such as "(2) [1 2]".
func (p program) want(text string, inputs ...gorgonia.Tensor) {
	p.t.Helper()
	assert.Equal(p.t, text, show(p.run(inputs...)...))
}

func show(tensors ...gorgonia.Tensor) (text string) {
	for i, t := range tensors {
		if i > 0 {
			text += "; "
		}
		text += fmt.Sprintf("%v %v", t.Shape(), t.Data())
	}
	return text
}

func dense[T any](data []T, shape ...int) *gorgonia.Dense {
	return gorgonia.New(gorgonia.WithShape(shape...), gorgonia.WithBacking(data))
}

func floats(values ...float32) *gorgonia.Dense { return dense(values, len(values)) }

func file(parts ...message) []byte { return onnxtest.Model(slices.Concat(parts...)) }

func input(name string, dims ...any) message { return typedInput(name, tensor.Float32, dims...) }

func typedInput(name string, dtype tensor.DType, dims ...any) message {
	return onnxtest.Field(onnxtest.Inputs, onnxtest.Value(name, onnxtest.Type(dtype, dims...)))
}

func output(name string) message {
	return onnxtest.Field(onnxtest.Outputs, onnxtest.Value(name, onnxtest.Type(tensor.Float32, "n")))
}

func valueInfo(name string) message {
	return onnxtest.Field(13, onnxtest.Value(name, onnxtest.Type(tensor.Float32, 2)))
}

func vector[T float32 | int64](name string, values ...T) message {
	return onnxtest.Tensor(name, tensor.DTypeOf[T](), len(values)).With(9, onnxtest.Raw(values...))
}

func weight[T float32 | int64](name string, values ...T) message {
	return onnxtest.Field(onnxtest.Initializers, vector(name, values...))
}

// op takes the names of inputs, and attributes.
func op(name, result string, operands ...any) message {
	n := onnxtest.Node(name, result)
	for _, operand := range operands {
		if a, ok := operand.(message); ok {
			n = n.With(5, a)
		} else {
			n = n.With(1, operand)
		}
	}
	return onnxtest.Field(onnxtest.Nodes, n)
}

func attribute(name string, values ...any) message {
	a := onnxtest.Field(1, name)
	switch values[0].(type) {
	case float32:
		if len(values) > 1 {
			return a.With(7, values...).With(20, 6)
		}
		return a.With(2, values...).With(20, 1)
	case message:
		return a.With(5, values...).With(20, 4)
	}
	return a.With(3, values...).With(20, 2)
}

func TestOperandsKeepTheirOrderAndRepeat(t *testing.T) {
	p := decode(t, file(input("a", 2), input("b", 2), op("Mul", "square", "a", "a"), op("Sub", "y", "b", "square"), output("y")))
	p.want("(2) [6 11]", floats(2, 3), floats(10, 20))
}

func TestWeightsArePackedOnceForAnyShapes(t *testing.T) {
	p := decode(t, file(input("x", "batch", 2), input("w", 2), weight[float32]("w", 10, 100), op("Mul", "y", "x", "w"), output("y")))
	x := dense([]float32{1, 2}, 1, 2)
	first := p.run(x)[0]
	s := p.backend.loaded.session
	assert.Len(t, s.Inputs(), 1)

	p.want("(2, 2) [10 200 30 400]", dense([]float32{1, 2, 3, 4}, 2, 2))
	p.want("(1, 2) [10 200]", x)
	x.Set(0, float32(5))
	p.want("(1, 2) [50 200]")
	assert.Same(t, s, p.backend.loaded.session)
	p.want("(2) [10 200]", floats(1, 2))

	must(t, p.backend.Close())
	must(t, first.Reshape(2))
	assert.Equal(t, "(2) [10 200]", show(first))
	assert.ErrorIs(t, p.backend.Run(), session.ErrClosed)
}

func TestInputsAreCountedWithoutInitializers(t *testing.T) {
	p := decode(t, file(input("w", 2), input("x", 2), weight[float32]("w", 10, 100), weight[float32]("b", 1, 2),
		op("Sub", "d", "w", "x"), op("Add", "y", "d", "b"), output("y")))
	p.want("(2) [10 100]", floats(1, 2))
	assert.Equal(t, "(2) [1 2]", show(p.GetInputTensors()...))
	assert.Len(t, p.backend.loaded.session.Inputs(), 1)
}

func TestPlaceholderCanBeFilled(t *testing.T) {
	p := decode(t, file(input("x", 2), op("Neg", "y", "x"), output("y")))
	copy(p.GetInputTensors()[0].Data().([]float32), []float32{1, 2})
	p.want("(2) [-1 -2]")
}

func TestReplacedWeightBecomesAnInput(t *testing.T) {
	p := decode(t, file(input("x", 2), weight[float32]("w", 10, 100), op("Mul", "y", "x", "w"), output("y")))
	p.want("(2) [10 200]", floats(1, 2))
	n, _ := p.GetNodeByName("w")
	must(t, n.(onnx.DataCarrier).SetTensor(floats(2, 2)))
	p.want("(2) [2 4]")
	s := p.backend.loaded.session
	must(t, n.(onnx.DataCarrier).SetTensor(floats(3, 3)))
	p.want("(2) [3 6]")
	assert.Same(t, s, p.backend.loaded.session)
}

func TestOutputsAreThoseThatTheModelLists(t *testing.T) {
	p := decode(t, file(input("x", 2), weight[float32]("w", 7, 8), valueInfo("x"), valueInfo("w"), valueInfo("a"), valueInfo("b"),
		op("Neg", "a", "x"), op("Add", "b", "a", "w"), op("Neg", "c", "b"), output("b"), output("c"), output("x"), output("w")))
	p.want("(2) [6 6]; (2) [-6 -6]; (2) [1 2]; (2) [7 8]", floats(1, 2))
	assert.Len(t, p.backend.loaded.session.Outputs(), 2)
	n, _ := p.GetNodeByName("a")
	assert.Nil(t, n.(onnx.DataCarrier).GetTensor())
}

func TestConstantsAndSkippedOperands(t *testing.T) {
	dropout := onnxtest.Field(onnxtest.Nodes, onnxtest.Node("Dropout", "y", "clipped", "").With(2, ""))
	p := decode(t, file(input("x", 2), op("Constant", "top", attribute("value", onnxtest.Tensor("", tensor.Float32).With(4, float32(3)))),
		op("Clip", "clipped", "x", "", "top"), dropout, output("y")))
	p.want("(2) [-5 3]", floats(-5, 5))
}

type span struct{ start, end, step int }

func (s span) Start() int { return s.start }
func (s span) End() int   { return s.end }
func (s span) Step() int  { return s.step }

func TestViewsAndScalars(t *testing.T) {
	p := decode(t, file(input("x"), op("Abs", "y", "x"), output("y")))
	six := func(shape ...int) *gorgonia.Dense { return dense([]float32{1, 2, 3, 4, 5, 6}, shape...) }
	transposed := func(d *gorgonia.Dense, axes ...int) gorgonia.Tensor { must(t, d.T(axes...)); return d }
	sliced := func(d *gorgonia.Dense, spans ...gorgonia.Slice) gorgonia.Tensor {
		view, err := d.Slice(spans...)
		must(t, err)
		return view
	}
	p.want("(3, 2) [1 4 2 5 3 6]", transposed(six(2, 3)))
	p.want("(6, 1) [1 2 3 4 5 6]", transposed(six(1, 6)))
	p.want("(1, 3, 2) [1 4 2 5 3 6]", transposed(six(1, 2, 3), 0, 2, 1))
	p.want("(2, 2) [2 3 5 6]", sliced(six(2, 3), nil, span{1, 3, 1}))
	p.want("(2, 2) [3 4 5 6]", sliced(six(3, 2), span{1, 3, 1}))
	p.want("(2) [2 5]", sliced(six(2, 3), nil, span{1, 2, 1}))
	p.want("(3) [1 3 5]", sliced(six(6), span{0, 6, 2}))
	p.want("() 4", sliced(six(6), span{3, 4, 1}))
	p.want("(2, 3) [1 3 5 2 4 6]", gorgonia.New(gorgonia.WithShape(2, 3), gorgonia.WithBacking([]float32{1, 2, 3, 4, 5, 6}), gorgonia.AsFortran(nil)))
	p.want("() 7", gorgonia.New(gorgonia.FromScalar(float32(-7))))
	p.want("(1) 7", floats(-7))
	p.want("(1, 1) [7]", dense([]float32{-7}, 1, 1))
	p.want("(0, 2) []", dense([]float32{}, 0, 2))
}

func TestWholeNumbersAreConverted(t *testing.T) {
	p := decode(t, file(input("x", 2), typedInput("shape", tensor.Int64, 2), op("Reshape", "y", "x", "shape"), output("y")))
	p.want("(2, 1) [1 2]", floats(1, 2), dense([]int{2, 1}, 2))
	p.want("(1, 2) [1 2]", floats(1, 2), floats(1, -1))
	onnxtest.WantError(t, p.try(floats(1, 2), floats(1, 2.5)), `input "shape"`, "element 1 is the float32 2.5", "int64")
}

func TestOpset(t *testing.T) {
	zeros := dense(make([]float32, 4), 1, 2, 2)
	softmax := slices.Concat(input("x", 1, 2, 2), op("Softmax", "y", "x"), output("y"))
	const overAll, alongOne = "(1, 2, 2) [0.25 0.25 0.25 0.25]", "(1, 2, 2) [0.5 0.5 0.5 0.5]"
	decode(t, file(softmax)).want(overAll, zeros)
	decode(t, file(softmax), WithOpset(13)).want(alongOne, zeros)

	// Unsqueeze takes its axes as an input only from opset 13.
	newer := file(softmax, weight[int64]("axes", 0), op("Unsqueeze", "unused", "x", "axes"))
	decode(t, newer).want(alongOne, zeros)
	onnxtest.WantError(t, decode(t, newer, WithOpset(11)).try(zeros), "opset 11", "Unsqueeze")
	onnxtest.WantError(t, decode(t, newer, WithOpset(1000)).try(zeros), "opset 1000")

	older := file(input("x", 1, 2, 2), weight[float32]("b", 1, 2), op("Add", "y", "x", "b", attribute("broadcast", 1), attribute("axis", 1)), output("y"))
	decode(t, older).want("(1, 2, 2) [1 1 2 2]", zeros)
}

func TestOperatorsOutsideTheStandardDomain(t *testing.T) {
	scaler := file(input("x"), op("ImageScaler", "y", "x", attribute("scale", float32(2)), attribute("bias", float32(10), float32(20))), output("y"))
	for _, opset := range []int{0, 1} {
		image := dense([]float32{1, 2, 3, 4}, 1, 2, 1, 2)
		decode(t, scaler, WithOpset(opset)).want("(1, 2, 1, 2) [12 14 26 28]", image)
		assert.Equal(t, []float32{1, 2, 3, 4}, image.Data())
	}
	decode(t, file(input("x"), op("Binarizer", "y", "x"), output("y"))).want("(2) [0 1]", floats(-3, 3))
	decode(t, file(input("x"), op("FastGelu", "y", "x"), output("y"))).want("(2) [0 100]", floats(0, 100))
}

func TestErrors(t *testing.T) {
	onnxtest.WantError(t, NewGraph().Run(), "UnmarshalBinary")

	err := decode(t, file(input("x", 2), op("Levitate", "y", "x"), output("y"))).try()
	missing, ok := err.(*onnx.ErrNotImplemented) //nolint:errorlint // as onnx-go's programs test it
	assert.True(t, ok && missing.Operator == "Levitate", err)

	err = decode(t, file(input("x", 2), op("Relu", "y", "x", attribute("colour", 1)), output("y"))).try()
	assert.EqualError(t, err, `onnxgo: in opset 9: node making "y" (Relu): attribute "colour" is not supported`)
	onnxtest.WantError(t, decode(t, file(op("Neg", "y", "nowhere"), output("y"))).try(), "nowhere")

	add := file(input("x", 2), weight[float32]("w", 1, 2), op("Add", "y", "x", "w"), output("y"))
	p := decode(t, add)
	p.want("(2) [2 4]", floats(1, 2))
	onnxtest.WantError(t, p.try(nil), `input "x"`, "no tensor")
	outputs, _ := p.GetOutputTensors()
	assert.Nil(t, outputs[0])
	onnxtest.WantError(t, p.try(dense([]float64{1, 2}, 2)), "float64", "takes float32")
	onnxtest.WantError(t, p.try(gorgonia.CSRFromCoord(gorgonia.Shape{1, 2}, []int{0}, []int{0}, []float32{1})), "must be a *tensor.Dense")
	assert.ErrorIs(t, p.try(floats(1, 2, 3)), session.ErrInvalidInput)
	p.want("(2) [4 6]", floats(3, 4))
	onnxtest.WantError(t, p.UnmarshalBinary(add), "a graph of its own")

	limited := decode(t, add, WithSessionOptions(session.WithLimits(session.Limits{Rank: 1})))
	assert.ErrorAs(t, limited.try(dense([]float32{1, 2}, 1, 2)), new(*session.LimitError))
}

func TestGraphThatIsDroppedIsClosed(t *testing.T) {
	p := decode(t, file(input("x", 2), op("Neg", "y", "x"), output("y")))
	p.run()
	s := p.backend.loaded.session
	for range 1000 {
		runtime.GC()
		if _, err := s.Run(t.Context(), nil); errors.Is(err, session.ErrClosed) {
			return
		}
		time.Sleep(time.Millisecond)
	}
	t.Error("the session is still open")
}
