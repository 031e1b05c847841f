package main

import (
	"regexp"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/kept"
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
	kept.Check(t, "testdata/flags.txt", offered)
}
