// Package version says which build of ortgo this is.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

// release is set by the linker, with -X, and overrules the version that Go has recorded.
var release string

// Info describes the build, and what it uses of this processor.
type Info struct {
	Version        string `json:"version"`
	Commit         string `json:"commit"`
	Modified       bool   `json:"modified"`
	GoVersion      string `json:"go_version"`
	Platform       string `json:"platform"`
	InstructionSet string `json:"instruction_set"`
	CUDA           bool   `json:"cuda"`
}

// Get describes the running program.
func Get() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = new(debug.BuildInfo)
	}
	return describe(release, build)
}

func describe(release string, build *debug.BuildInfo) Info {
	info := Info{
		Version: cmp.Or(release, build.Main.Version, "(devel)"), GoVersion: runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH, InstructionSet: isa.Best().String(), CUDA: cuda,
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info.Commit = setting.Value
		case "vcs.modified":
			info.Modified = setting.Value == "true"
		}
	}
	return info
}
