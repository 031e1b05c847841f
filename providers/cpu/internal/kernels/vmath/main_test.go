package vmath

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, table,
		guard.Except(`(sin|cos)F32\w+`), // audited as the closures around them
	)
}
