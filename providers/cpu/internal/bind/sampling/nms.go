package sampling

import (
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/nms"
)

func init() { bind.Register("NonMaxSuppression", bind.Exact, bind.Dense[nonMaxSuppression]) }

// nonMaxSuppression treats each class of each image, a line of scores, on its own.
type nonMaxSuppression struct {
	call           *backend.Call
	options        nms.Options
	classes, boxes int
	kept           []int32 // room for MaxBoxes on each line
	counts         []int
}

func (*nonMaxSuppression) Plan(*backend.Call) error { return nil }

func (k *nonMaxSuppression) read(c *backend.Call) error {
	boxes, scores := c.In[0].Dims, c.In[1].Dims
	if len(scores) != 3 || !slices.Equal(boxes, []int{scores[0], scores[2], 4}) || scores[2] > math.MaxInt32 {
		return fmt.Errorf("boxes of shape %v and scores of shape %v are not [batch boxes 4] and [batch classes boxes]", boxes, scores)
	}
	for i, in := range c.In[2:] {
		if in != nil && in.Count() != 1 {
			return fmt.Errorf("input %d has shape %v, but must be a single number", i+2, in.Dims)
		}
	}
	k.call, k.classes, k.boxes = c, scores[1], scores[2]
	k.options = nms.Options{Team: c.Team, Centred: c.Flag("center_point_box"), Filtered: c.In[4] != nil}
	if c.In[2] != nil {
		k.options.MaxBoxes = min(max(c.In[2].Int(0), 0), k.boxes)
	}
	if c.In[3] != nil {
		k.options.IoUThreshold = float32(c.In[3].Float(0))
	}
	if k.options.Filtered {
		k.options.ScoreThreshold = float32(c.In[4].Float(0))
	}
	if !(k.options.IoUThreshold >= 0 && k.options.IoUThreshold <= 1) {
		return fmt.Errorf("iou_threshold is %v, but must be from 0 to 1", k.options.IoUThreshold)
	}
	return nil
}

func (k *nonMaxSuppression) Run(c *backend.Call) error {
	if err := k.read(c); err != nil {
		return err
	}
	lines, total := 0, 0
	if k.options.MaxBoxes > 0 {
		lines = c.In[1].Count() / k.boxes
	}
	if err := c.ReserveTables(limit.Product(lines, k.options.MaxBoxes+1, 8)); err != nil {
		return err
	}
	k.kept, k.counts = slices.Grow(k.kept[:0], lines*k.options.MaxBoxes), slices.Grow(k.counts[:0], lines)[:lines]
	if lines > 0 {
		c.Team.Reserve(k.options.Scratch(k.boxes))
		c.Team.Split(k, lines, 3*float64(c.In[1].Count()))
	}
	for _, count := range k.counts {
		total += count
	}
	c.Temp[0] = append(c.Temp[0][:0], total, 3)
	if err := c.Resize(0, c.Temp[0]...); err != nil {
		return err
	}
	y := ir.Data[int64](c.Out[0])[:0]
	for line, count := range k.counts {
		for _, box := range k.keptOn(line)[:count] {
			y = append(y, int64(line/k.classes), int64(line%k.classes), int64(box))
		}
	}
	return nil
}

func (k *nonMaxSuppression) keptOn(line int) []int32 {
	return k.kept[line*k.options.MaxBoxes : (line+1)*k.options.MaxBoxes]
}

func (k *nonMaxSuppression) DoRange(first, end, thread int) {
	boxes, scores := ir.Data[float32](k.call.In[0]), ir.Data[float32](k.call.In[1])
	for line := first; line < end; line++ {
		k.counts[line] = k.options.Select(k.keptOn(line), boxes[line/k.classes*k.boxes*4:], scores[line*k.boxes:][:k.boxes], k.call.Team.Local(thread))
	}
}
