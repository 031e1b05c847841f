package models

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/platform/mapped"
	"github.com/ortgo/ortgo/tensor"
)

// The fields of TensorProto.
const (
	dimsField         = 1
	dataTypeField     = 2
	segmentField      = 3
	floatDataField    = 4
	int32DataField    = 5
	stringDataField   = 6
	int64DataField    = 7
	nameField         = 8
	rawDataField      = 9
	doubleDataField   = 10
	uint64DataField   = 11
	externalDataField = 13
	dataLocationField = 14
)

const unalignedIsFine = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

type namedTensor struct {
	*tensor.Tensor
	name string
}

func (d *decoder) tensor(message []byte) (namedTensor, error) {
	name := peek(message, nameField)
	t, err := d.tensorData(message)
	if err != nil && name != "" {
		err = fmt.Errorf("tensor %.200q: %w", name, err)
	}
	return namedTensor{t, name}, err
}

func (d *decoder) tensorData(message []byte) (*tensor.Tensor, error) {
	var (
		dtype      tensor.DType
		sizes      []int64
		data       []byte
		isExternal bool
		entries    map[string]string
	)
	s := d.part(message)
	for s.Next() {
		switch s.Number {
		case dimsField:
			sizes = s.AppendInt64s(sizes)
		case dataTypeField:
			dtype = tensor.DType(s.Int64())
		case segmentField:
			s.Fail(failure.Unsupported(errors.New("tensors stored in segments are not supported")))
		case rawDataField:
			data = s.Bytes()
		case externalDataField:
			addEntry(&s, &entries)
		case dataLocationField:
			isExternal = s.Int64() == 1
		}
	}
	shape, count, err := d.shape(sizes)
	size := packedSize(dtype, count)
	switch {
	case s.Err != nil:
		return nil, s.Err
	case err != nil:
		return nil, err
	case dtype == tensor.Undefined:
		return nil, errors.New("it has no element type")
	case dtype.Size() == 0:
		return nil, fmt.Errorf("%v is not supported", dtype)
	case binary.NativeEndian.Uint16([]byte{1, 0}) != 1:
		return nil, failure.Unsupported(errors.New("big-endian processors are not supported"))
	case dtype == tensor.String:
		return d.stringTensor(message, shape, count)
	case isExternal:
		data, err = d.external.data(entries, size)
	case len(data) == 0 && elements.Width(dtype) == 6:
		data, err = d.sixBitData(message, dtype, count)
	case len(data) == 0:
		data, err = d.typedData(message, dtype, size)
	}
	if err != nil {
		return nil, err
	}
	if len(data) != size {
		return nil, fmt.Errorf("%v%v needs %d bytes of data, but it has %d", dtype, shape, size, len(data))
	}
	return d.fromPacked(dtype, data, shape)
}

func (d *decoder) shape(sizes []int64) (shape []int, count int, err error) {
	if err := limit.Check("Rank", d.limits.Rank, len(sizes)); err != nil {
		return nil, 0, err
	}
	shape = make([]int, len(sizes))
	for i, size := range sizes {
		if size > math.MaxInt || size < math.MinInt {
			return nil, 0, fmt.Errorf("shape %v has too many elements", sizes)
		}
		shape[i] = int(size)
	}
	count, err = dims.Check(shape)
	return shape, count, err
}

func (d *decoder) stringTensor(message []byte, shape []int, count int) (*tensor.Tensor, error) {
	room := min(count, len(message)/2) // a string takes two bytes of a file at least
	if err := d.budget.Take(limit.Product(room, tensor.String.Size()) + int64(len(message))); err != nil {
		return nil, err
	}
	texts := make([]string, 0, room)
	s := scan(message)
	for s.Next() {
		if s.Number != stringDataField {
			continue
		}
		if len(texts) == count {
			s.Fail(fmt.Errorf("string%v needs %d strings, but it has more", shape, count))
		}
		texts = append(texts, s.Text())
	}
	if len(texts) != count {
		s.Fail(fmt.Errorf("string%v needs %d strings, but it has %d", shape, count, len(texts)))
	}
	if s.Err != nil {
		return nil, s.Err
	}
	return tensor.Of(texts, shape...)
}

// typedField returns the field that holds a type's elements when raw_data does not.
func typedField(dtype tensor.DType) (protowire.Number, protowire.Type) {
	switch dtype {
	case tensor.Float32, tensor.Complex64:
		return floatDataField, protowire.Fixed32Type
	case tensor.Float64, tensor.Complex128:
		return doubleDataField, protowire.Fixed64Type
	case tensor.Int64:
		return int64DataField, protowire.VarintType
	case tensor.Uint32, tensor.Uint64:
		return uint64DataField, protowire.VarintType
	}
	return int32DataField, protowire.VarintType
}

// maxExcess is how far data that is too long is still read, so that the error can give its length.
const maxExcess = 1 << 16

// typedData returns a tensor's typed field in the form that raw_data would have.
func (d *decoder) typedData(message []byte, dtype tensor.DType, size int) (data []byte, err error) {
	field, wire := typedField(dtype)
	width := dtype.Size()
	if elements.ClassOf(dtype) == elements.Complex {
		width /= 2
	}
	s := scan(message)
	if wire == protowire.VarintType { // each byte of which may become a whole element
		s.Fail(d.budget.Take(min(int64(size), limit.Product(len(message), width))))
	}
	add := func(word uint64) {
		if len(data) > size+maxExcess {
			s.Fail(fmt.Errorf("it needs %d bytes of data, but it has many more", size))
			return
		}
		if field == int32DataField {
			word = uint64(int32(word))
		}
		if spare := 64 - 8*width; word<<spare>>spare != word && int64(word)<<spare>>spare != int64(word) {
			s.Fail(fmt.Errorf("the value %d does not fit in %v", int64(word), dtype))
		}
		data = binary.LittleEndian.AppendUint64(data, word)[:len(data)+width]
	}
	for s.Next() {
		switch {
		case s.Number != field:
		case data == nil && wire != protowire.VarintType && s.Wire == protowire.BytesType:
			data = s.Payload // packed floats are laid out as raw_data is; an append copies them first
		default:
			s.Words(wire, add)
		}
	}
	return data, s.Err
}

// sixBitData is typedData for the types that have one element in each entry, though raw_data packs them.
func (d *decoder) sixBitData(message []byte, dtype tensor.DType, count int) ([]byte, error) {
	codes, err := d.typedData(message, dtype, count)
	switch {
	case err != nil:
		return nil, err
	case len(codes) != count:
		return nil, fmt.Errorf("it needs %d elements, but it has %d", count, len(codes))
	case count > 0 && slices.Max(codes) >= 1<<6:
		return nil, fmt.Errorf("the value %d does not fit in %v", slices.Max(codes), dtype)
	}
	return pack(dtype, codes), nil
}

// inPlace is FromBytes for data of the right length, which files do not align.
func inPlace(dtype tensor.DType, data []byte, shape []int) (*tensor.Tensor, error) {
	t, err := tensor.Of(data, len(data))
	if err == nil {
		tensor.Header(t).DType = int32(dtype)
		tensor.Header(t).Shape.Set(shape)
	}
	return t, err
}

func packedSize(dtype tensor.DType, count int) int {
	if bits := elements.Width(dtype); bits < 8 {
		return (count*bits + 7) / 8
	}
	return count * dtype.Size()
}

// fromPacked makes a tensor from bytes as they are in a file, and shares them if it can.
func (d *decoder) fromPacked(dtype tensor.DType, data []byte, shape []int) (*tensor.Tensor, error) {
	bits := elements.Width(dtype)
	misaligned := !unalignedIsFine && uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(min(dtype.Size(), 8)) != 0
	oddBools := dtype == tensor.Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 })
	if bits >= 8 && !misaligned && !oddBools && len(data) > 0 {
		return inPlace(dtype, data, shape)
	}
	if err := d.budget.Take(limit.Product(dims.Count(shape), dtype.Size())); err != nil {
		return nil, err
	}
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	memory, err := t.Bytes()
	switch {
	case bits < 8:
		unpack(memory, data, bits, elements.ClassOf(dtype) == elements.Signed)
	case oddBools:
		for i := range memory {
			memory[i] = min(data[i], 1)
		}
	default:
		copy(memory, data)
	}
	mapped.Release(data)
	return t, err
}

// unpack gives each element a byte of its own. The first element is in the lowest bits.
func unpack(dst, packed []byte, bits int, signed bool) {
	spare := uint(8 - bits)
	for i := range dst {
		at := uint(i * bits)
		low := packed[at/8] >> (at % 8)
		if at%8 > spare { // the element goes on in the next byte
			low |= packed[at/8+1] << (8 - at%8)
		}
		top := low << spare
		dst[i] = top >> spare
		if signed {
			dst[i] = byte(int8(top) >> spare)
		}
	}
}

func pack(dtype tensor.DType, memory []byte) []byte {
	bits := elements.Width(dtype)
	if bits >= 8 {
		return memory
	}
	packed := make([]byte, packedSize(dtype, len(memory)))
	for i, element := range memory {
		at, word := i*bits/8, uint(element)&(1<<bits-1)<<(i*bits%8)
		packed[at] |= byte(word)
		if word > math.MaxUint8 {
			packed[at+1] |= byte(word >> 8)
		}
	}
	return packed
}

func encodeTensor(name string, t *tensor.Tensor) (message []byte, err error) {
	list, err := elements.Of(t)
	if err != nil {
		return nil, err
	}
	for _, size := range t.Shape().Dims() {
		message = appendInt(message, dimsField, int64(size))
	}
	message = appendInt(message, dataTypeField, int64(t.DType()))
	for _, text := range list.Strings {
		message = appendBytes(message, stringDataField, []byte(text))
	}
	message = appendName(message, nameField, name)
	if t.DType() != tensor.String {
		message = appendBytes(message, rawDataField, pack(t.DType(), list.Bytes))
	}
	return message, nil
}
