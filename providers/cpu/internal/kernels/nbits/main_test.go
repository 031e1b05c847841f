package nbits

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, kernelSets,
		guard.CopyFixed(`dot\w+\.out`, 4*width),
		guard.Copy(`gemmI8U4Tile(\d)x\w+\.out`, func(_ *panelJob, rows int) int { return 4 * width * rows }),
	)
}
