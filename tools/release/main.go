// Release builds the archives of a release and their checksums. In the root of a clone:
//
//	go run ./tools/release [-out FOLDER] VERSION [TARGET...]
//
// The archives depend on neither the time nor the clone's path.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Loading NVIDIA's driver ties a program to glibc, so Linux has one archive that can and one that is static.
var targets = []string{
	"linux_amd64", "linux_amd64_cuda", "linux_arm64", "linux_arm64_cuda",
	"darwin_amd64", "darwin_arm64", "windows_amd64", "windows_arm64",
}

var versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func main() {
	log.SetFlags(0)
	out := flag.String("out", "dist", "the `folder` for the archives")
	trimpath := flag.Bool("trimpath", true, "leave this machine's paths out; a trial without it can reuse compiled packages")
	flag.Usage = func() {
		log.Print("usage: go run ./tools/release [-out FOLDER] VERSION [TARGET...]")
		log.Print("VERSION is such as v1.2.3. The targets are, by default all: ", strings.Join(targets, " "))
		flag.PrintDefaults()
		os.Exit(2)
	}
	flag.Parse()
	if !versionPattern.MatchString(flag.Arg(0)) {
		flag.Usage()
	}
	chosen := flag.Args()[1:]
	if slices.ContainsFunc(chosen, func(target string) bool { return !slices.Contains(targets, target) }) {
		flag.Usage()
	}
	if len(chosen) == 0 {
		chosen = targets
	}
	if err := release(*out, flag.Arg(0), chosen, *trimpath); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(out, version string, chosen []string, trimpath bool) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range chosen {
		b := newBuild(target, trimpath)
		files, err := b.files(version)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		folder, pack, extension := "ortgo_"+version+"_"+target, packTar, ".tar.gz"
		if b.system == "windows" {
			pack, extension = packZip, ".zip"
		}
		archive, err := pack(folder, files)
		if err != nil {
			return err
		}
		path := filepath.Join(out, folder+extension)
		if err := os.WriteFile(path, archive, 0o644); err != nil {
			return err
		}
		fmt.Println(path)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), folder+extension)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}
