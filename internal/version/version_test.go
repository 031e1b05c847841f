package version

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"
)

func TestReleaseOverrulesBuildInfo(t *testing.T) {
	build := &debug.BuildInfo{
		Main:     debug.Module{Version: "v0.1.0"},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}},
	}
	if got := describe("", build); got.Version != "v0.1.0" || got.Commit != "abc" || !got.Modified {
		t.Errorf("without a release: %+v", got)
	}
	if got := describe("v1.2.3", build); got.Version != "v1.2.3" || got.Commit != "abc" {
		t.Errorf("with a release: %+v", got)
	}
	if got := describe("", new(debug.BuildInfo)); got.Version != "(devel)" || got.Commit != "" {
		t.Errorf("with nothing: %+v", got)
	}
}

func TestCUDAIsReportedWhereItIsBuilt(t *testing.T) {
	constraint := func(path string) string {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		line, _, _ := strings.Cut(string(source), "\n")
		return line
	}
	if got, want := constraint("cuda_other.go"), constraint("../../providers/cuda/internal/driver/native/native_other.go"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
