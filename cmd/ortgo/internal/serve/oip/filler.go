package oip

import (
	"encoding/binary"
	"fmt"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// filler writes a new tensor's elements, in order.
type filler struct {
	tensor  *tensor.Tensor
	class   elements.Class
	size    int
	bytes   []byte
	strings []string
	next    int
}

func newFiller(in *Input) (f filler, err error) {
	f.tensor, err = tensor.New(in.DType, in.Shape...)
	if err != nil {
		return f, err
	}
	list, err := elements.Of(f.tensor)
	if err != nil {
		return f, err
	}
	f.class, f.size, f.bytes, f.strings = list.Class, in.DType.Size(), list.Bytes, list.Strings
	return f, nil
}

func (f *filler) addString(element string) {
	f.strings[f.next] = element
	f.next++
}

func (f *filler) addBits(bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(f.bytes[f.next*f.size:], word[:f.size])
	f.next++
}

// addInteger takes the 64 bits of an integer that is signed if the tensor's type is.
func (f *filler) addInteger(bits uint64) error {
	spare := 64 - 8*f.size
	switch {
	case f.class == elements.Signed && int64(bits)<<spare>>spare != int64(bits):
		return f.misfit(int64(bits))
	case f.class == elements.Unsigned && bits<<spare>>spare != bits:
		return f.misfit(bits)
	}
	f.addBits(bits)
	return nil
}

func (f *filler) misfit(element any) error {
	return fmt.Errorf("element %d is %.40s, which is not a value of %s", f.next, fmt.Sprint(element), Datatype(f.tensor.DType()))
}
