package disk

import (
	"fmt"
	"os"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
)

// Sources are the files that a command reads, and so must not replace.
type Sources struct {
	// Model stands for its external data too.
	Model  string
	Limits graph.Limits
	Inputs []string
}

// Spare returns an error if one of the paths leads to a source, under any name and through any link.
func (s Sources) Spare(paths ...string) error {
	var modelFiles []os.FileInfo
	for _, path := range paths {
		old, err := os.Stat(path)
		if err != nil || !old.Mode().IsRegular() {
			continue
		}
		for _, input := range s.Inputs {
			if info, _ := os.Stat(input); os.SameFile(info, old) {
				return fmt.Errorf("writing %s would overwrite the input %s", path, input)
			}
		}
		if modelFiles == nil {
			modelFiles, _ = models.Files(s.Model, models.WithLimits(s.Limits)) // loading it reports what is wrong with it
		}
		if slices.ContainsFunc(modelFiles, func(info os.FileInfo) bool { return os.SameFile(info, old) }) {
			return fmt.Errorf("writing %s would overwrite the model %s", path, s.Model)
		}
	}
	return nil
}
