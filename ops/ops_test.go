package ops

import (
	"testing"

	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func TestEverySignatureParses(t *testing.T) {
	for _, def := range schema.All() {
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("%s of opset %d: %v", def.Op, def.Since, cause)
				}
			}()
			if def.Refusal == "" {
				def.Decides(0)
			}
		}()
	}
}
