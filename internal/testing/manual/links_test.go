package manual

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const frontPage = "README.md"

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)`)
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// foreign are the folders that hold downloads and build outputs, whose Markdown is not the project's.
var foreign = []string{"shared", "dist", "examples/models"}

type page struct {
	anchors map[string]bool
	// links are the relative ones, as they are written.
	links []string
}

func parse(text string) page {
	p := page{anchors: map[string]bool{}}
	text = fencedCode.ReplaceAllString(text, "")
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		// This is GitHub's rule, which numbers a repeated heading.
		plain := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := plain
		for n := 1; p.anchors[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", plain, n)
		}
		p.anchors[anchor] = true
	}
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(text, ""), -1) {
		if !strings.Contains(match[1], ":") {
			p.links = append(p.links, match[1])
		}
	}
	return p
}

func readPages(t *testing.T, root fs.FS) map[string]page {
	t.Helper()
	pages := map[string]page{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			_, err := fs.Stat(root, name+"/pyvenv.cfg")
			if err == nil || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata" || slices.Contains(foreign, name) {
				return fs.SkipDir
			}
		case path.Ext(name) == ".md":
			text, err := fs.ReadFile(root, name)
			pages[name] = parse(string(text))
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func resolve(from, target string) (file, anchor string) {
	file, anchor, _ = strings.Cut(target, "#")
	if file == "" {
		return from, anchor
	}
	return path.Join(path.Dir(from), file), anchor
}

func reachable(pages map[string]page) map[string]bool {
	reached := map[string]bool{frontPage: true}
	for queue := []string{frontPage}; len(queue) > 0; queue = queue[1:] {
		for _, target := range pages[queue[0]].links {
			if file, _ := resolve(queue[0], target); !reached[file] {
				reached[file], queue = true, append(queue, file)
			}
		}
	}
	return reached
}

func faults(root fs.FS, pages map[string]page) (found []string) {
	reached := reachable(pages)
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		if !reached[name] {
			found = append(found, name+" cannot be reached from "+frontPage)
		}
		for _, target := range pages[name].links {
			file, anchor := resolve(name, target)
			linked, isPage := pages[file]
			if _, err := fs.Stat(root, file); err != nil {
				found = append(found, name+" links to a missing file: "+target)
			} else if isPage && anchor != "" && !linked.anchors[anchor] {
				found = append(found, name+" links to a missing heading: "+target)
			}
		}
	}
	return found
}

func TestLinksResolveAndReachEveryPage(t *testing.T) {
	root := os.DirFS("../../..")
	pages := readPages(t, root)
	if len(pages[frontPage].links) == 0 {
		t.Fatal("the front page's links were not found")
	}
	for _, fault := range faults(root, pages) {
		t.Error(fault)
	}
}

func TestFaultsAreFound(t *testing.T) {
	root := fstest.MapFS{
		frontPage:        {Data: []byte("# Top\n[`a`](docs/a.md#onnxs-run-1) [b](docs/gone.md) [c](https://example.com) `Data[T](x)`")},
		"docs/a.md":      {Data: []byte("## ONNX's `run`\n## ONNX's run\n```\n# Code\nf[T](x)\n```\n[a](../README.md#top) [b](#code) ![c](b.svg)")},
		"docs/b.svg":     {},
		"docs/lonely.md": {Data: []byte("[a](lonely.md)")},
		".cache/x.md":    {},
	}
	want := []string{
		"README.md links to a missing file: docs/gone.md",
		"docs/a.md links to a missing heading: #code",
		"docs/lonely.md cannot be reached from README.md",
	}
	if got := faults(root, readPages(t, root)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
