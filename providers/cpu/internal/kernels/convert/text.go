package convert

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/ortgo/ortgo/tensor"
)

func isInteger(t tensor.DType) bool {
	_, ok := natives[storage(t)]
	return ok && t != tensor.Float32 && t != tensor.Float64
}

// toText writes the fewest digits that read back as the same value, without an exponent.
func toText(from tensor.DType) Func {
	read, bits := reader(from), 32
	if read == nil {
		return nil
	}
	if from == tensor.Float64 || isInteger(from) {
		bits = 64
	}
	return func(dst, src unsafe.Pointer, n int) {
		out := unsafe.Slice((*string)(dst), n)
		for i := range out {
			switch x := read(src, i); {
			case from == tensor.Int64:
				out[i] = strconv.FormatInt(*element[int64](src, i), 10)
			case from == tensor.Uint64:
				out[i] = strconv.FormatUint(*element[uint64](src, i), 10)
			case math.IsInf(x, 1):
				out[i] = "INF"
			case math.IsInf(x, -1):
				out[i] = "-INF"
			default:
				out[i] = strconv.FormatFloat(x, 'f', -1, bits)
			}
		}
	}
}

// ParseFunc converts n strings, and fails at the first that is not a number.
type ParseFunc func(dst, src unsafe.Pointer, n int) error

// Parser returns the conversion from String to a numeric type.
func Parser(to tensor.DType, rules Rules) (ParseFunc, error) {
	write, size, bits := writer(to, rules), to.Size(), 64
	if write == nil {
		return nil, fmt.Errorf("%v cannot be converted to %v", tensor.String, to)
	}
	if to == tensor.Float32 {
		bits = 32
	}
	var exact Func
	if isInteger(to) {
		exact = fromInteger[uint64](to)
	}
	return func(dst, src unsafe.Pointer, n int) error {
		for i, text := range unsafe.Slice((*string)(src), n) {
			trimmed := strings.TrimSpace(text)
			if exact != nil {
				if whole, ok := parseInteger(trimmed); ok {
					convertValue(exact, unsafe.Add(dst, i*size), whole)
					continue
				}
			}
			x, err := strconv.ParseFloat(trimmed, bits)
			if err != nil && !errors.Is(err, strconv.ErrRange) {
				return fmt.Errorf("the string %q is not a number", text)
			}
			write(dst, i, x)
		}
		return nil
	}, nil
}

// parseInteger reads an integer in two's complement, with all its 64 bits.
func parseInteger(text string) (uint64, bool) {
	if strings.HasPrefix(text, "-") {
		whole, err := strconv.ParseInt(text, 10, 64)
		return uint64(whole), err == nil
	}
	whole, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64)
	return whole, err == nil
}
