package resample

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, float32Kernels,
		guard.Except(`blendFloat32x\w+`), // audited as the closures around them
	)
}
