package limit

import (
	"fmt"
	"strings"
)

// Error is the error for a model or a run that needs more than a limit allows. Users know it as graph.LimitError.
type Error struct {
	// Limit is the name of a field of graph.Limits, or "Memory" if the process as a whole has no room.
	Limit string
	// Max is the limit's value.
	Max int64
	// Needed is how much had been asked for when the limit was met. To finish may need more.
	Needed int64
}

func (e *Error) Error() string {
	if e.Limit == "Memory" {
		return fmt.Sprintf("the process would need %d bytes of memory, and has %d", e.Needed, e.Max)
	}
	if strings.HasSuffix(e.Limit, "Bytes") {
		return fmt.Sprintf("it needs at least %d bytes of memory, and the limit %s is %d", e.Needed, e.Limit, e.Max)
	}
	return fmt.Sprintf("the limit %s is %d, and at least %d is needed", e.Limit, e.Max, e.Needed)
}
