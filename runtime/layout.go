package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
)

// A layoutPreference is the layout that would spare a value's reader a copy.
type layoutPreference struct {
	isSet bool
	// order is empty for row-major.
	order []int
	// soleReader is set if the value has one reader, so that the reader's own preference may reach it.
	soleReader bool
}

// preferOrder records a layout for a value, and passes it back through the views that made the value,
// so that the kernel that writes the memory can write it that way.
func (s *valueState) preferOrder(order []int) {
	for s.producer != nil {
		s.preferred.isSet, s.preferred.order = true, append(s.preferred.order[:0], order...)
		st := s.producer
		st.invalidate()
		if len(st.in) == 0 || st.in[0] == nil || !st.in[0].preferred.soleReader {
			return
		}
		switch perm := st.node.Ints("perm"); {
		case st.node.Op == "Transpose" && len(order) == 0 && perm != nil:
			order = perm
		case st.node.Op == "Transpose" && len(order) == len(perm) && perm != nil:
			st.order = dims.Permute(st.order, perm, order)
			order = st.order
		case st.node.Op == "Transpose" && len(order) > 0 && perm == nil:
			st.order = dims.Sized(st.order, len(order))
			for i, axis := range order {
				st.order[i] = len(order) - 1 - axis
			}
			order = st.order
		case !isReshape(st) || !slices.IsSorted(order):
			return
		default:
			order = nil
		}
		s = st.in[0]
	}
}

func isReshape(st *step) bool {
	switch st.node.Op {
	case "Reshape", "Flatten", "Squeeze", "Unsqueeze":
		return true
	}
	return false
}

// preferOrderForReshape avoids the copy in Transpose followed by Reshape, as where attention joins its heads.
func preferOrderForReshape(st *step) {
	if st.node.Op != "Reshape" && st.node.Op != "Flatten" {
		return
	}
	if in := st.in[0]; in.preferred.soleReader && in.producer != nil && in.producer.node.Op == "Transpose" {
		in.preferOrder(nil)
	}
}
