package pointwise

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, vectorTable,
		guard.Except(`(equal|unequal|less|select)\w+x8AVX2`), // audited as the closures around them
	)
}
