package bench

import "strings"

// Sweep turns arguments such as NAME=1,8 into every combination of one size for each, in the form
// NAME=1. The last argument changes fastest. It returns nil if there are more than limit.
func Sweep(args []string, limit int) [][]string {
	combinations := [][]string{nil}
	for _, arg := range args {
		name, sizes, found := strings.Cut(arg, "=")
		if len(combinations)*(strings.Count(sizes, ",")+1) > limit {
			return nil
		}
		var longer [][]string
		for _, chosen := range combinations {
			for size := range strings.SplitSeq(sizes, ",") {
				if found {
					arg = name + "=" + strings.TrimSpace(size)
				}
				longer = append(longer, append(chosen[:len(chosen):len(chosen)], arg))
			}
		}
		combinations = longer
	}
	return combinations
}
