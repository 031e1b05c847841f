package version

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
)

// Identity differs between any two builds whose ortgo may differ. Programs that have the same published version
// share it. One that was built from a folder is known by its executable.
func Identity() (string, error) {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
			ours := strings.HasPrefix(reflect.TypeFor[Info]().PkgPath(), m.Path+"/")
			if ours && m.Replace == nil && strings.HasPrefix(m.Version, "v") && !strings.HasSuffix(m.Version, "+dirty") {
				return m.Version + " " + runtime.Version(), nil
			}
		}
	}
	info, err := statExecutable()
	if err != nil {
		return "", err
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano()), nil
}

func statExecutable() (os.FileInfo, error) {
	// This is the running program even after a new build has taken its name.
	if info, err := os.Stat("/proc/self/exe"); err == nil {
		return info, nil
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Stat(path)
}
