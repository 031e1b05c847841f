package conv

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, transformSets,
		guard.Except(`winograd\w+AVX512`), // audited as the closures around them
	)
}
