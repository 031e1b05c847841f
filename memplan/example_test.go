package memplan_test

import (
	"fmt"

	"github.com/ortgo/ortgo/memplan"
)

// In a chain of steps, the third buffer takes the place of the first.
func ExamplePlan() {
	pattern := memplan.Plan([]memplan.Buffer{
		{Size: 1024, First: 0, Last: 1},
		{Size: 512, First: 1, Last: 2},
		{Size: 1024, First: 2, Last: 3},
	})
	fmt.Println(pattern.Offset(0), pattern.Offset(1), pattern.Offset(2), "of", pattern.Size())
	// Output: 0 1024 0 of 1536
}
