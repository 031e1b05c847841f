package oip

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/tensor"
)

// raw is data as it lies in memory, little-endian. Each element of BYTES has its length in front, in 4 bytes.
type raw []byte

const lengthSize = 4

func (r raw) encodedSize() int { return len(r) }

func (r raw) check(in *Input, count int) error {
	if in.DType == tensor.String {
		found, err := r.eachString(func(int, []byte) {})
		if err == nil && found != count {
			err = in.miscount(count, found)
		}
		return err
	}
	if size := in.DType.Size(); len(r)%size != 0 || len(r)/size != count {
		return fmt.Errorf("the shape %v has %d elements of %d bytes, but the data has %d bytes", in.Shape, count, size, len(r))
	}
	return nil
}

func (r raw) eachString(visit func(i int, element []byte)) (count int, err error) {
	for ; len(r) > 0; count++ {
		if len(r) < lengthSize || int64(binary.LittleEndian.Uint32(r)) > int64(len(r)-lengthSize) {
			return 0, fmt.Errorf("the data ends within element %d, each of which must be a 4-byte length and that many bytes", count)
		}
		end := lengthSize + int(binary.LittleEndian.Uint32(r))
		visit(count, r[lengthSize:end])
		r = r[end:]
	}
	return count, nil
}

func (r raw) tensor(in *Input) (*tensor.Tensor, error) {
	if in.DType == tensor.Bool {
		if i := slices.IndexFunc(r, func(b byte) bool { return b > 1 }); i >= 0 {
			return nil, fmt.Errorf("element %d is %d, but a BOOL is 0 or 1", i, r[i])
		}
	}
	aligned := uintptr(unsafe.Pointer(unsafe.SliceData(r)))%uintptr(in.DType.Size()) == 0
	if in.DType != tensor.String && aligned {
		return tensor.FromBytes(in.DType, r, in.Shape...)
	}
	f, err := newFiller(in)
	switch {
	case err != nil:
	case in.DType == tensor.String:
		_, err = r.eachString(func(i int, element []byte) { f.strings[i] = string(element) })
	default:
		copy(f.bytes, r)
	}
	return f.tensor, err
}

func (r *Response) rawOf(t *tensor.Tensor) ([]byte, error) {
	if t.DType() != tensor.String {
		return t.Bytes()
	}
	elements, err := tensor.Data[string](t)
	if err != nil {
		return nil, err
	}
	var size int64 // far above the tensor's own, if its elements are one string over and over
	for i, element := range elements {
		if int64(len(element)) > math.MaxUint32 {
			return nil, fmt.Errorf("element %d has %d bytes, which is more than the protocol can carry", i, len(element))
		}
		size += lengthSize + int64(len(element))
	}
	data, err := r.grow(nil, size)
	if err != nil {
		return nil, err
	}
	for _, element := range elements {
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(element))), element...)
	}
	return data, nil
}
