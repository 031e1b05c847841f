package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	var offered []string
	_, help, _ := ortgo("--help")
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(help, -1) {
		_, help, _ := ortgo(command[1] + " --help")
		for _, flag := range regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[a-z-]+)`).FindAllStringSubmatch(help, -1) {
			offered = append(offered, command[1]+" "+flag[1])
		}
	}
	documented, err := os.ReadFile("testdata/flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(documented)) {
		if flag := strings.TrimSpace(line); !slices.Contains(offered, flag) {
			t.Errorf("a release's docs show %q, but it is gone", flag)
		}
	}
}
