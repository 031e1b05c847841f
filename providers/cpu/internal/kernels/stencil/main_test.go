package stencil

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, kernelSets,
		guard.CopyFixed(`\w+\.mask`, 8*4),
	)
}
