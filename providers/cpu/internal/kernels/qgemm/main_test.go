package qgemm

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, kernelSets,
		guard.CopyFixed(`pack\w*Group\w+\.(raw|weights)`, groupSteps*stepBytes),
		guard.CopyFixed(`pack\w*Group\w+\.(zeros|centres)`, stepBytes),
		guard.Copy(`gemmU8I8Tile(\d)x\w+\.rows`, func(job *tileJob, rows int) int { return 8 * rows * job.tiles }),
	)
}
