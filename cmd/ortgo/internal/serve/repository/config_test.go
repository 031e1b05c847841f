package repository

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

func TestConfig(t *testing.T) {
	for _, c := range []struct{ config, want string }{
		{"", "10 2 1 []"},
		{"version_policy: { specific: { versions: [1] } }", "1 []"},
		{"version_policy { specific { versions: [1, 0xa, 1] } }", "10 1 []"},
		{"version_policy: < specific: < versions: 1, versions: 2; > >", "2 1 []"},
		{"version_policy:{specific:{versions:[ 1, # old\n 7 ]}}", "7(absent) 1 []"},
		{"version_policy: { latest: { num_versions: 2 } }", "10 2 []"},
		{"version_policy: { latest: { num_versions: 9 } }", "10 2 1 []"},
		{"version_policy: { latest {} }", "10 []"},
		{"version_policy {}", "10 []"},
		{"version_policy: { all: {} } # version_policy { latest {} }", "10 2 1 []"},
		{"\ufeffname: \"net\"\r\nversion_policy {\r\n # why\r\n specific { versions: 2 }\r\n\r\n}\r\n", "2 []"},
		{`name: "other" max_batch_size: 8 input [{ name: "x" dims: [-1] }, { name: "version_policy" }] input { name: "z" }
			parameters { key: "k" value { string_value: "version_policy { latest {} }" } } version_policy { specific { versions: 1 } } dynamic_batching {}`,
			"1 [name max_batch_size input parameters dynamic_batching]"},
		{`default_model_filename: "best.onnx"`, "10(absent) 2(best.onnx) 1(absent) []"},
		{`default_model_filename: "../1/model.onnx"`, "not a file in the version's folder"},
		{"version_policy { specific { versions: [1] }", "config.pbtxt: it"},
		{"input { name: \"x\"\nversion_policy { specific { versions: [1] } }", "config.pbtxt: it"},
		{"}\nversion_policy { specific { versions: [1] } }", "config.pbtxt: it"},
		{"name: \"net\nversion_policy { specific { versions: [1] } }", "config.pbtxt: it"},
		{"max_batch_size:\nversion_policy { specific { versions: [1] } }", "config.pbtxt: "},
		{"version_policy { specific { version: [1] } }", `specific has no number "version"`},
		{"version_policy { specific { versions: [one] } }", "whole numbers, not one"},
		{"version_policy { specific {} }", "names no version"},
		{"version_policy { latest { num_versions: 0 } }", "1 or more"},
		{"version_policy { newest {} }", "none of all"},
		{"version_policy { all {} latest {} }", "takes one of"},
		{"version_policy: 1", "takes one of"},
		{"version_policy { all {} } version_policy { all {} }", "given twice"},
	} {
		folder := onnxtest.Write(t, map[string][]byte{
			"net/1/model.onnx": nil, "net/2/model.onnx": nil, "net/2/best.onnx": nil, "net/10/model.onnx": nil, "net/config.pbtxt": []byte(c.config),
		})
		for _, path := range []string{folder, filepath.Join(folder, "net")} {
			sources, err := Find(t.Context(), []string{path}, "")
			if err != nil {
				t.Fatal(err)
			}
			var got strings.Builder
			for _, s := range sources {
				fmt.Fprint(&got, s.Version)
				if file := filepath.Base(s.Path); !exists(s.Path) {
					got.WriteString("(absent)")
				} else if file != modelFile {
					got.WriteString("(" + file + ")")
				}
				got.WriteString(" ")
			}
			fmt.Fprint(&got, sources[0].Unused)
			if broken := sources[0].Err; broken == nil && got.String() != c.want || broken != nil && (len(sources) > 1 || !strings.Contains(broken.Error(), c.want)) {
				t.Errorf("%s: got %s, %v; want %s", c.config, &got, broken, c.want)
			}
		}
	}
}
