package fuzz

import (
	"context"
	_ "embed"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

//go:embed testdata/findings.txt
var findingLines string

func TestPastFindingsStayFixed(t *testing.T) {
	if strconv.IntSize < 64 {
		t.Skip("the sizes need 64 bits")
	}
	for _, line := range linesOf(findingLines) {
		model, want, _ := strings.Cut(line, " => ")
		finding, refusal := parse(model).check(time.Second)
		if finding != nil || (refusal == nil) != (want == "") || refusal != nil && !strings.Contains(refusal.Error(), want) {
			t.Errorf("%s: finding %v, refusal %v", line, finding, refusal)
		}
	}
}

func TestStrayAccessesAreFound(t *testing.T) {
	beside := func(t *tensor.Tensor, index int) *float32 {
		return (*float32)(unsafe.Add(tensor.Header(t).Data, 4*index))
	}
	for _, c := range []struct {
		model       string
		read, write int
		front, want bool
	}{
		{model: "Neg f[16]; Stray $0; Neg $1", read: 15, write: 15},
		{model: "Neg f[16]; Stray $0; Neg $1", read: 16, want: true},
		{model: "Neg f[16]; Stray $0; Neg $1", read: -1, front: true, want: true},
		{model: "Neg f[3]; Stray $0; Neg $1", write: 3, want: true},
		{model: "Neg f[3]; Stray $0; Neg $1", write: -1, want: true},
		{model: "Stray f[3]", read: 3, want: true},
		{model: "Stray f[3]", write: 3, want: true},
	} {
		if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
			t.Skip("it needs guard pages")
		}
		kernel := ops.Kernel{
			Outputs: []tensor.DType{tensor.Float32},
			Shape:   func(in, out []tensor.Shape) error { out[0] = in[0]; return nil },
			Run: func(_ context.Context, in, out []*tensor.Tensor) error {
				*beside(out[0], c.write) = *beside(in[0], c.read)
				return nil
			},
		}
		trial := parse(c.model)
		trial.guardFront, trial.options = c.front, []session.Option{session.WithOperators(ops.Custom{
			Name: "Stray", New: func(*graph.Node, []tensor.DType) (ops.Kernel, error) { return kernel, nil },
		})}
		if finding, refusal := trial.check(time.Minute); (finding != nil) != c.want || refusal != nil {
			t.Errorf("%+v: finding %v, refusal %v", c, finding, refusal)
		}
	}
}
