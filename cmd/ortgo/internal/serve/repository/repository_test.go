package repository

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

func TestFind(t *testing.T) {
	files := map[string][]byte{}
	for _, name := range strings.Fields(`repo/a/1/model.onnx repo/a/10/model.onnx repo/a/2/model.plan repo/a/03/model.onnx repo/a/config.pbtxt
		repo/b/model.onnx repo/c.onnx repo/7/1/model.onnx repo/..data/d.onnx repo/notes/readme.txt one/only/4/model.onnx one/lost+found/7/model.onnx empty/readme.txt
		other/large/1/model.onnx/model.onnx other/misnamed/net.onnx texts/mini/onnx/model.onnx texts/mini/onnx/model_int8.onnx texts/mini/tokenizer.json
		models--owner--net/snapshots/abc/onnx/model.onnx models--owner--net/snapshots/abc/tokenizer.json torch/tokenizer.json`) {
		files[name] = nil
	}
	t.Chdir(onnxtest.Write(t, files))
	for _, c := range []struct{ paths, name, want string }{
		{"repo", "", "7:1=repo/7/1/model.onnx a:10=repo/a/10/model.onnx a:2=repo/a/2/model.onnx a:1=repo/a/1/model.onnx b:1=repo/b/model.onnx c:1=repo/c.onnx"},
		{"repo/c.onnx repo/b/", "", "b:1=repo/b/model.onnx c:1=repo/c.onnx"},
		{"repo/b/model.onnx", "", "model:1=repo/b/model.onnx"},
		{"one/only/.", "", "only:4=one/only/4/model.onnx"},
		{"one", "other", "other:4=one/only/4/model.onnx"},
		{"repo/a", "x", "x:10=repo/a/10/model.onnx x:2=repo/a/2/model.onnx x:1=repo/a/1/model.onnx"},
		{"other", "", "large:1=other/large/1/model.onnx/model.onnx misnamed:1=other/misnamed/model.onnx"},
		{"other/misnamed", "", "net:1=other/misnamed/net.onnx"},
		{"texts", "", "mini:1=texts/mini/onnx/model.onnx"},
		{"texts/mini", "", "mini:1=texts/mini/onnx/model.onnx"},
		{"texts/mini/onnx", "", "mini:1=texts/mini/onnx/model.onnx"},
		{"models--owner--net/snapshots/abc/onnx", "", "net:1=models--owner--net/snapshots/abc/onnx/model.onnx"},
		{"torch", "", "optimum-cli export onnx"},
		{"repo", "x", `only one model can have the name "x"`},
		{"repo/c.onnx", "x/y", "cannot be part of a URL"},
		{"repo repo/c.onnx", "", `would both have the name "c"`},
		{"empty", "", "empty holds no model"},
		{"absent.onnx", "", "absent.onnx"},
	} {
		sources, err := Find(t.Context(), strings.Fields(c.paths), c.name)
		var found []string
		for _, s := range sources {
			found = append(found, fmt.Sprintf("%s:%d=%s", s.Name, s.Version, filepath.ToSlash(s.Path)))
		}
		if got := strings.Join(found, " "); got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v; want %s", c.paths, got, err, c.want)
		}
	}
}
