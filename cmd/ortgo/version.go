package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/version"
)

type versionReport struct {
	version.Info
	// Opsets has the newest version of each domain.
	Opsets map[string]int `json:"opsets"`
}

func versionCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "version",
		Short: "Show the version, and what this build supports",
		Example: `  ortgo version
  ortgo version --json`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(c.OutOrStdout()).Encode(versionReport{version.Get(), schema.NewestOpsets})
			}
			_, err := fmt.Fprint(c.OutOrStdout(), versionText(version.Get()))
			return err
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return c
}

func versionText(info version.Info) string {
	commit := cmp.Or(info.Commit, "not recorded")
	if info.Modified {
		commit += " (modified)"
	}
	cuda := "not built in"
	if info.CUDA {
		cuda = "built in"
	}
	var opsets []string
	for _, domain := range slices.Sorted(maps.Keys(schema.NewestOpsets)) {
		opsets = append(opsets, fmt.Sprint(domain, " ", schema.NewestOpsets[domain]))
	}
	return fmt.Sprintf(`ortgo %s
commit           %s
built with       %s for %s
instruction set  %s
CUDA             %s
newest opsets    %s
`, info.Version, commit, info.GoVersion, info.Platform, info.InstructionSet, cuda, strings.Join(opsets, ", "))
}
