package matmul

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, kernelSets,
		guard.CopyFixed(`gemvF16\w+\.out`, 4*groupWidth),
	)
}
