package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const module = "github.com/ortgo/ortgo"

// build compiles for one target.
type build struct {
	system, architecture, tags string
	trimpath                   bool
}

func newBuild(target string, trimpath bool) build {
	parts := strings.Split(target, "_")
	b := build{system: parts[0], architecture: parts[1], trimpath: trimpath}
	if b.system == "linux" && !strings.HasSuffix(target, "_cuda") {
		b.tags = "nocuda"
	}
	return b
}

// goCommand overrules the settings of this machine that would change the program.
func (b build) goCommand(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS="+b.system, "GOARCH="+b.architecture, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off", "GOWORK=off", fmt.Sprintf("GOFLAGS=-trimpath=%t -tags=%s -gcflags=all=-dwarf=false", b.trimpath, b.tags))
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}

// files returns what goes into the archive.
func (b build) files(version string) ([]file, error) {
	temporary, err := os.MkdirTemp("", "ortgo-release")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(temporary) }()
	program := "ortgo"
	if b.system == "windows" {
		program += ".exe"
	}
	built := filepath.Join(temporary, program)
	flags := "-w -X " + module + "/internal/version.release=" + version
	if _, err := b.goCommand("build", "-ldflags", flags, "-o", built, "./cmd/ortgo"); err != nil {
		return nil, err
	}
	files, err := b.licences()
	if err != nil {
		return nil, err
	}
	files = append(files, file{program, built, 0o755, nil}, file{"LICENSE", "LICENSE", 0o644, nil}, file{"README.md", "README.md", 0o644, nil})
	err = fs.WalkDir(os.DirFS("."), "docs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, file{name, name, 0o644, nil})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range files {
		files[i].data, err = os.ReadFile(files[i].source)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return files, nil
}

var legalName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)\b`)

// licences finds those of Go, of GGML's codebooks and of every other module that is linked in.
func (b build) licences() ([]file, error) {
	root, err := b.goCommand("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	list, err := b.goCommand("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/ortgo")
	if err != nil {
		return nil, err
	}
	modules := strings.Split("go "+root+"\n"+list, "\n")
	slices.Sort(modules)
	files := []file{{"licenses/ggml/LICENSE", "providers/cpu/internal/kernels/gguf/LICENSE", 0o644, nil}}
	for _, line := range slices.Compact(modules) {
		path, folder, _ := strings.Cut(line, " ")
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		before := len(files)
		for _, entry := range entries {
			if !entry.IsDir() && legalName.MatchString(entry.Name()) {
				files = append(files, file{"licenses/" + path + "/" + entry.Name(), filepath.Join(folder, entry.Name()), 0o644, nil})
			}
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s has no licence in %s", path, folder)
		}
	}
	return files, nil
}
