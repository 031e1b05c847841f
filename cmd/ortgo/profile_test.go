package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"
)

func TestProfilesAreWritten(t *testing.T) {
	for _, command := range []string{"run MODEL --inputs SET", "bench MODEL --inputs SET --duration 5ms"} {
		enterExamples(t)
		status, _, stderr := ortgo(command + " --cpuprofile cpu --memprofile mem --mutexprofile mutex --trace trace --timeline steps")
		if status != 0 {
			t.Fatalf("%s: status %d: %s", command, status, stderr)
		}
		for path, want := range map[string]string{"cpu": "samples", "mem": "inuse_space", "mutex": "contentions", "trace": "Add ", "steps": `"name":"Add"`} {
			data, err := os.ReadFile(path)
			if zipped, notZipped := gzip.NewReader(bytes.NewReader(data)); notZipped == nil {
				data, err = io.ReadAll(zipped)
			}
			if err != nil || !bytes.Contains(data, []byte(want)) {
				t.Errorf("%s: the file %s lacks %q: %v", command, path, want, err)
			}
		}
	}
}

func TestProfilePathsAreChecked(t *testing.T) {
	enterExamples(t)
	for command, want := range map[string]string{
		"bench --trace MODEL":                         "would overwrite the model",
		"run MODEL --timeline cases":                  "needs the name of a file",
		"run MODEL --cpuprofile=":                     "needs the name of a file",
		"bench --memprofile nowhere/mem":              "no folder nowhere",
		"bench --cpuprofile out --mutexprofile ./out": "both name out",
		"bench MODEL --dim n=1,2 --timeline out":      "one size",
	} {
		if status, _, stderr := ortgo(command); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d and %q, want %q", command, status, stderr, want)
		}
	}
}
