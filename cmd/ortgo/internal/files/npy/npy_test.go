package npy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func file(version byte, descr, fortran, shape, data string) []byte {
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", descr, fortran, shape)
	length := onnxtest.Raw(uint32(len(text)))[:min(2*version, 4)]
	return fmt.Appendf(nil, "%s%c\x00%s%s%s", magic, version, length, text, data)
}

var good = map[string][]byte{
	"float32[2] 1 -2":        file(1, "<f4", "False", "2,", "\x00\x00\x80\x3f\x00\x00\x00\xc0"),
	"float16[] 1":            file(2, "<f2", "False", "", "\x00\x3c"),
	"int16[2] 1 -2":          file(3, ">i2", "False", "2L,", "\x00\x01\xff\xfe"),
	"complex64[1] 1 -2":      file(1, ">c8", "False", "1,", "\x3f\x80\x00\x00\xc0\x00\x00\x00"),
	"uint8[2 3] 1 3 5 2 4 6": file(1, "|u1", "True", "2, 3", "\x01\x02\x03\x04\x05\x06"),
	"bool[2] false true":     file(1, "|b1", "False", "2,", "\x00\x07"),
	"int64[0 2]":             file(1, "<i8", "True", "0, 2", ""),
	"string[2] é ab":         file(1, "<U2", "False", "2,", "\xe9\x00\x00\x00\x00\x00\x00\x00a\x00\x00\x00b\x00\x00\x00"),
	"string[1] \xff":         file(1, "|S1", "False", "1,", "\xff"),
	"string[1] ab":           file(1, "|S3", "False", "1,", "ab\x00"),
}

func encodeFile(t *tensor.Tensor) ([]byte, error) {
	header, data, err := Encode(t)
	return append(header, data...), err
}

func TestDecodeAndEncode(t *testing.T) {
	for want, data := range good {
		for range 2 {
			x, err := Decode(data)
			if err != nil {
				t.Fatalf("%s: %v", want, err)
			}
			if got := onnxtest.Show(t, x); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			data, err = encodeFile(x)
			if err != nil || (strings.IndexByte(string(data[10:]), '\n')+11)%64 != 0 {
				t.Fatalf("%s: encoded as %q, %v; want the data on a multiple of 64", want, data, err)
			}
		}
	}
}

var bad = map[string][]byte{
	"not an .npy":       []byte("1,2,3"),
	"cut off":           good["float16[] 1"][:20],
	"empty":             nil,
	"too many for":      []byte(magic + "\x02\x00\xff\xff\xff\xff"),
	"64 dimensions":     file(1, "|u1", "True", strings.Repeat("1,", 65), "1"),
	"too many elements": file(1, "<f4", "False", "1073741824, 1073741824, 1073741824", ""),
	"version 4":         file(4, "<f4", "False", "", ""),
	"pickled":           file(1, "|O", "False", "1,", ""),
	"M8[s]":             file(1, "<M8[s]", "False", "1,", ""),
	"plain array":       file(1, "", "False", "1,", ""),
	"negative":          file(1, "<f4", "False", "-1,", ""),
	"list of sizes":     file(1, "<f4", "False", "n,", ""),
	"10000000 elements": file(1, "<f4", "False", "10000000,", "1234"),
}

func TestBadFiles(t *testing.T) {
	for want, data := range bad {
		_, err := Decode(data)
		onnxtest.WantError(t, err, want)
	}
}

func TestWhatNumPyCannotHold(t *testing.T) {
	narrow, _ := tensor.New(tensor.BFloat16, 1)
	deep, _ := tensor.New(tensor.Int8, slices.Repeat([]int{1}, 65)...)
	uneven, _ := tensor.Of(append(make([]string, 1<<15), strings.Repeat("a", 1<<15)), 1<<15+1)
	for want, x := range map[string]*tensor.Tensor{"no bfloat16": narrow, "64 dimensions": deep, "use the .pb format": uneven} {
		_, err := encodeFile(x)
		onnxtest.WantError(t, err, want)
	}
}

// FuzzDecode wants memory in step with the file, and an array that survives being written and read again.
func FuzzDecode(f *testing.F) {
	for _, files := range []map[string][]byte{good, bad} {
		for _, data := range files {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var x *tensor.Tensor
		var err error
		before := bytes.Clone(data)
		if size := onnxtest.Allocated(func() { x, err = Decode(data) }); size > 1<<20+64*len(data) || !bytes.Equal(data, before) {
			t.Fatalf("decoding allocated %d bytes, or changed the file", size)
		}
		if err != nil {
			return
		}
		encoded, err := encodeFile(x)
		if err != nil || !x.IsDense() || x.Shape().Len() > len(data) {
			t.Fatalf("%d bytes gave %v, %v", len(data), x, err)
		}
		again, err := Decode(encoded)
		if err != nil || onnxtest.Show(t, again) != onnxtest.Show(t, x) {
			t.Errorf("%v came back as %v, %v", x, again, err)
		}
	})
}
