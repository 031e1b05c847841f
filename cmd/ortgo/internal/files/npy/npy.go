// Package npy reads and writes NumPy's .npy files.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

// magic starts every .npy file.
const magic = "\x93NUMPY"

const (
	maxRank = 64 // as in NumPy
	// maxHeader is far above what a plain array needs, and bounds the time spent on searching it.
	maxHeader = 1 << 16
	// maxPadding bounds what is added to strings to give them all the length of the longest.
	maxPadding = 1 << 30
)

var codes = map[tensor.DType]string{
	tensor.Bool: "b1", tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

// header describes the array that follows it.
type header struct {
	dtype     tensor.DType
	shape     []int
	itemSize  int
	wordSize  int // what byte order applies to
	bigEndian bool
	fortran   bool
}

var (
	descrEntry   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)(\w[^'"]*)['"]`)
	shapeEntry   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
	fortranEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)

	errCutOff = errors.New("the .npy header is cut off: copy or save the file again")
)

func split(file []byte) (text string, data []byte, err error) {
	rest, ok := bytes.CutPrefix(file, []byte(magic))
	switch {
	case len(file) == 0:
		return "", nil, errors.New("the file is empty: copy or save it again")
	case !ok:
		return "", nil, errors.New("this is not an .npy file: write one with numpy.save")
	case len(rest) < 6:
		return "", nil, errCutOff
	case rest[0] < 1 || rest[0] > 3:
		return "", nil, fmt.Errorf("version %d of the .npy format is not supported", rest[0])
	}
	length, body := uint64(binary.LittleEndian.Uint32(rest[2:])), rest[6:]
	if rest[0] == 1 {
		length, body = length&0xffff, rest[4:]
	}
	if length > maxHeader {
		return "", nil, fmt.Errorf("the .npy header has %d bytes, too many for a plain array", length)
	}
	if length > uint64(len(body)) {
		return "", nil, errCutOff
	}
	return string(body[:length]), body[length:], nil
}

func parseHeader(text string) (h header, err error) {
	descr, shape, fortran := descrEntry.FindStringSubmatch(text), shapeEntry.FindStringSubmatch(text), fortranEntry.FindStringSubmatch(text)
	if descr == nil || shape == nil || fortran == nil {
		return h, fmt.Errorf("the .npy header %.80q does not describe a plain array", strings.TrimSpace(text))
	}
	h.bigEndian, h.fortran = descr[1] == ">", fortran[1] == "True"
	for field := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		size, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 marked long integers
		if err != nil {
			return h, fmt.Errorf("the shape %.80q is not a list of sizes", shape[1])
		}
		h.shape = append(h.shape, size)
		if len(h.shape) > maxRank {
			return h, fmt.Errorf("the shape has more than %d dimensions", maxRank)
		}
	}
	return h, h.setType(descr[2])
}

func (h *header) setType(code string) error {
	for dtype, known := range codes {
		if code == known {
			h.dtype, h.itemSize, h.wordSize = dtype, dtype.Size(), dtype.Size()
			if elements.ClassOf(dtype) == elements.Complex {
				h.wordSize /= 2
			}
			return nil
		}
	}
	length, err := strconv.ParseUint(code[1:], 10, 28)
	switch {
	case code[0] == 'O':
		return errors.New("the array holds pickled Python objects: save it with a numeric or str dtype")
	case err == nil && length > 0 && code[0] == 'U':
		h.wordSize = 4
	case err == nil && length > 0 && code[0] == 'S':
		h.wordSize = 1
	default:
		return fmt.Errorf("the NumPy type %.20q is not supported", code)
	}
	h.dtype, h.itemSize = tensor.String, int(length)*h.wordSize
	return nil
}

// Decode reads an array of any version, byte order and memory order into a new dense tensor.
func Decode(file []byte) (*tensor.Tensor, error) {
	text, data, err := split(file)
	if err != nil {
		return nil, err
	}
	h, err := parseHeader(text)
	if err != nil {
		return nil, err
	}
	count, err := dims.Check(h.shape)
	if err != nil {
		return nil, err
	}
	if len(data)%h.itemSize != 0 || len(data)/h.itemSize != count {
		return nil, fmt.Errorf("%v%v needs %d elements of %d bytes, but the file has %d bytes of data", h.dtype, h.shape, count, h.itemSize, len(data))
	}
	if err := disk.Reserve(h.memory(count)); err != nil {
		return nil, err
	}
	if !h.fortran {
		return h.tensor(data)
	}
	slices.Reverse(h.shape)
	t, err := h.tensor(data)
	if err != nil {
		return nil, err
	}
	order := make([]int, len(h.shape))
	for i := range order {
		order[i] = len(order) - 1 - i
	}
	t, err = t.Permute(order...)
	if err != nil {
		return nil, err
	}
	return t.Clone()
}

// memory is what decoding allocates.
func (h *header) memory(count int) int64 {
	bytes := limit.Product(count, h.itemSize)
	if h.bigEndian || h.fortran {
		bytes *= 3
	}
	if h.dtype == tensor.String {
		bytes += 2 * limit.TensorBytes(count, tensor.String)
	}
	return bytes
}

func (h *header) tensor(data []byte) (*tensor.Tensor, error) {
	if h.bigEndian {
		data = bytes.Clone(data)
		for word := range slices.Chunk(data, h.wordSize) {
			slices.Reverse(word)
		}
	}
	t, err := tensor.New(h.dtype, h.shape...)
	if err != nil {
		return nil, err
	}
	list, err := elements.Of(t)
	if err != nil {
		return nil, err
	}
	copy(list.Bytes, data)
	for i := range list.Strings {
		list.Strings[i] = h.text(data[i*h.itemSize:][:h.itemSize])
	}
	if h.dtype == tensor.Bool {
		for i, b := range list.Bytes {
			list.Bytes[i] = min(b, 1)
		}
	}
	return t, nil
}

// text reads bytes or UTF-32, padded with zeros.
func (h *header) text(item []byte) string {
	if h.wordSize == 4 {
		var decoded []byte
		for word := range slices.Chunk(item, 4) {
			decoded = utf8.AppendRune(decoded, rune(binary.LittleEndian.Uint32(word)))
		}
		item = decoded
	}
	return strings.TrimRight(string(item), "\x00")
}

// Encode returns the two parts of the file for a tensor of a type that NumPy has. The data may be the tensor's own.
func Encode(t *tensor.Tensor) (header, data []byte, err error) {
	list, err := elements.Of(t)
	if err != nil {
		return nil, nil, err
	}
	code, data := codes[t.DType()], list.Bytes
	if t.DType() == tensor.String {
		code, data, err = encodeStrings(list.Strings)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case code == "":
		return nil, nil, fmt.Errorf("NumPy has no %v", t.DType())
	case len(t.Shape().Dims()) > maxRank:
		return nil, nil, fmt.Errorf("NumPy has no arrays of more than %d dimensions", maxRank)
	}
	return Header(code, t.Shape().Dims()), data, nil
}

// Header returns the start of a file, for a type's code such as "f4".
func Header(code string, dims []int) []byte {
	var shape strings.Builder
	for _, size := range dims {
		fmt.Fprintf(&shape, "%d,", size)
	}
	const prefix, alignment = len(magic) + 4, 64
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s)}", code, &shape)
	text += strings.Repeat(" ", alignment-1-(prefix+len(text))%alignment) + "\n"
	start := binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text)))
	return append(start, text...)
}

// encodeStrings writes UTF-32, or bytes if a text is not Unicode.
func encodeStrings(texts []string) (code string, data []byte, err error) {
	code, wordSize, lengthOf := "U", 4, utf8.RuneCountInString
	if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
		code, wordSize, lengthOf = "S", 1, func(text string) int { return len(text) }
	}
	longest, total := 1, 0
	for _, text := range texts {
		length := lengthOf(text)
		longest, total = max(longest, length), total+length
	}
	if len(texts) > (total+maxPadding/wordSize)/longest {
		return "", nil, fmt.Errorf("NumPy would pad each of %d strings to %d characters: use the .pb format", len(texts), longest)
	}
	if err := disk.Reserve(limit.Product(wordSize, longest, len(texts))); err != nil {
		return "", nil, err
	}
	data = make([]byte, wordSize*longest*len(texts))
	for i, text := range texts {
		item := data[wordSize*longest*i:]
		if wordSize == 1 {
			copy(item, text)
			continue
		}
		for j, r := range []rune(text) {
			binary.LittleEndian.PutUint32(item[4*j:], uint32(r))
		}
	}
	return code + strconv.Itoa(longest), data, nil
}
