package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/hub"
)

// modelFile returns the ONNX file of a folder or of a model on the hub, and any other name as it is.
func modelFile(c *cobra.Command, name string) (string, error) {
	if info, err := os.Stat(name); !strings.HasPrefix(name, hub.Prefix) && (err != nil || !info.IsDir()) {
		return name, nil
	}
	return hub.Resolve(c.Context(), name, hubOptions(c)...)
}

// hubOptions show downloads: as a bar on a terminal, or in the log.
func hubOptions(c *cobra.Command) []hub.Option {
	bar := newBar(c)
	return []hub.Option{hub.WithLogger(logger(c)), hub.WithProgress(func(p hub.Progress) {
		if p.Done == p.Size {
			bar.Clear()
			return
		}
		bar.Show(fmt.Sprintf("of %.1f MB %s", float64(p.Size)/1e6, outputs.Printable(p.File)), float64(p.Done)/float64(p.Size))
	})}
}
