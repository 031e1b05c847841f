package onnxtest

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// Show spells out a tensor, as in "int8[2] 5 -1".
func Show(t testing.TB, value any) string {
	t.Helper()
	list, err := elements.Of(value.(*tensor.Tensor))
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Append(nil, value)
	for i := range list.Len {
		text = fmt.Append(text, " ", list.At(i))
	}
	return string(text)
}

// Allocated returns the bytes that the process allocates while f runs, freed or not.
func Allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(min(after.TotalAlloc-before.TotalAlloc, math.MaxInt))
}

// WantError fails the test unless the error's text has all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
