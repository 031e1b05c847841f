package convert

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, vectorTable,
		guard.Except(`(cast|stream)\w+`), // audited as the closures around them
	)
}
