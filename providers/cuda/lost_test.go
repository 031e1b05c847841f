package cuda_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/session"
)

func TestOnlyAStickyErrorLosesTheDevice(t *testing.T) {
	const unknown, illegalAddress = 999, 700
	cudatest.NeedStandIn(t)
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Transpose", "x", "y", nil)}, Inputs: mt.Tensors{"x": mt.Of(make([]float32, 6), 2, 3)}}
	s := cudatest.Setup{}.Open(t, c, 0)
	failWith := func(status int) error {
		defer cudatest.Fail("cuStreamSynchronize", 0, status)()
		_, err := s.Run(t.Context(), c.Values())
		return err
	}
	if err := failWith(unknown); err == nil || errors.Is(err, cuda.ErrDeviceLost) {
		t.Errorf("an error that passes gives %v", err)
	}
	err := failWith(illegalAddress)
	if !errors.Is(err, cuda.ErrDeviceLost) || errors.Is(err, session.ErrInvalidInput) || !strings.Contains(err.Error(), "until the process restarts") {
		t.Errorf("an illegal address gives %v", err)
	}
	if !errors.Is(cuda.Health(), cuda.ErrDeviceLost) {
		t.Errorf("the health is %v", cuda.Health())
	}
}
