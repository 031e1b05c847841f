package fuzz

import (
	_ "embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/randomgraph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

//go:embed testdata/seeds.txt
var seedLines string

func linesOf(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

func (t *trial) runs() bool { return t.run(time.Minute).err == nil }

func offered() []*schema.Def {
	return slices.DeleteFunc(schema.All(), func(def *schema.Def) bool {
		return def.Refusal != "" || strings.HasPrefix(def.Op, schema.Internal)
	})
}

// plainOperands are tried in turn for an operator that has no line of its own.
var plainOperands = []string{
	"f[2,3,4,5] f[2,3,4,5]", "f[2,3,4,5]", "i32[3,5] i32[3,5]", "i32[3,5]", "b[3,5] b[3,5]", "b[3,5]", "s[3] s[3]", "s[3]",
}

// ownSeeds has the written lines, and a seed for each version of an operator that those leave out.
var ownSeeds = sync.OnceValue(func() (all []*trial) {
	covered, written := map[*schema.Def]bool{}, linesOf(seedLines)
	add := func(t *trial) {
		all = append(all, t)
		for _, n := range t.nodes() {
			covered[t.defOf(n)] = true
		}
	}
	for _, line := range written {
		add(parse(line))
	}
	for _, def := range offered() {
		candidates := slices.DeleteFunc(slices.Clone(written), func(line string) bool { return !strings.HasPrefix(line, def.Op+" ") })
		for _, operands := range plainOperands {
			candidates = append(candidates, def.Op+" "+operands)
		}
		for i := 0; i < len(candidates) && !covered[def]; i++ {
			if t := parse(fmt.Sprint(candidates[i], " @", def.Since)); t.runs() {
				add(t)
			}
		}
	}
	for op, attributes := range map[string]mt.Attrs{"CastMap": nil, "DictVectorizer": {"int64_vocabulary": []int64{2, 1}}} {
		t := trialOf(op, mt.Case{Nodes: []*graph.Node{mt.Node("ai.onnx.ml."+op, "x", "y", attributes)}})
		t.model.Graph.Inputs = []graph.ValueInfo{{Name: "x", Type: graph.Type{Kind: graph.MapKind, DType: tensor.Int64, Elem: &graph.Type{DType: tensor.Float32}}}}
		t.inputs["x"] = tensor.Map[int64, float32]{1: 2, 2: 3}
		add(t)
	}
	slices.SortStableFunc(all, func(a, b *trial) int { return strings.Compare(a.name, b.name) })
	for seed := range uint64(40) {
		add(trialOf(fmt.Sprint("random/", seed), randomgraph.Generate(seed)))
	}
	return append(all, decoded("demo", models.Demo()))
})

// decoded returns a trial of a model's file with made-up inputs, or nil if it is no model.
func decoded(name string, file []byte) *trial {
	model, err := models.Decode(file)
	if err != nil {
		return nil
	}
	values := session.Values{}
	for _, info := range model.Graph.Inputs {
		if info.Type.Kind != graph.TensorKind || info.Type.DType.Size() == 0 || model.Graph.Initializers[info.Name] != nil {
			continue
		}
		var shape []int
		for _, dim := range info.Type.Dims {
			shape = append(shape, dim.Size)
			if dim.Size < 0 {
				shape[len(shape)-1] = 2
			}
		}
		values[info.Name] = remade(filled(info.Type.DType, []int{7}), info.Type.DType, shape)
	}
	return newTrial(name, model, values)
}

// cases lists the models in ONNX's test layout under the folders that the environment names, but for the large ones.
func cases(t testing.TB, mostBytes int64) (paths []string) {
	for _, folder := range filepath.SplitList(os.Getenv("ORTGO_FUZZ_CASES")) {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "model.onnx" && !strings.Contains(path, "_expanded") && mt.Must(entry.Info()).Size() <= mostBytes {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// recordedInputs reads a case's first data set.
func recordedInputs(folder string, declared []graph.ValueInfo) (session.Values, error) {
	values := session.Values{}
	for k, info := range declared {
		data, err := os.ReadFile(filepath.Join(folder, "test_data_set_0", fmt.Sprintf("input_%d.pb", k)))
		if err != nil {
			return nil, err
		}
		value, err := models.DecodeValue(data, info.Type)
		if err != nil {
			return nil, err
		}
		values[info.Name] = value
	}
	return values, nil
}

func smallFiles(t testing.TB) (files [][]byte) {
	for i, path := range cases(t, 1<<10) {
		if i%8 == 0 {
			files = append(files, mt.Must(os.ReadFile(path)))
		}
	}
	return files
}

// seeds adds one case for each combination of operators, arity and attribute names.
func seeds(t testing.TB) []*trial {
	all, seen := slices.Clone(ownSeeds()), map[string]bool{}
	for _, path := range cases(t, 1<<18) {
		model, err := models.Load(path)
		if err != nil {
			continue
		}
		g, form := model.Graph, ""
		for _, n := range g.Nodes {
			form += fmt.Sprint(n.Op, len(n.Inputs), len(n.Outputs), slices.Sorted(maps.Keys(n.Attributes)))
		}
		if seen[form] {
			continue
		}
		g.Inputs = slices.DeleteFunc(g.Inputs, func(info graph.ValueInfo) bool { return g.Initializers[info.Name] != nil })
		values, err := recordedInputs(filepath.Dir(path), g.Inputs)
		if err != nil {
			continue
		}
		for i := range g.Outputs {
			g.Outputs[i].Type = graph.Type{}
		}
		seed := newTrial("case/"+filepath.Base(filepath.Dir(path)), model, values)
		if len(g.Nodes) == 1 {
			seed.weightsFrom = 1
		}
		if !slices.ContainsFunc(seed.tensorNames(), func(name string) bool { return seed.tensor(name).Shape().Len() > mostElements()/4 }) {
			all, seen[form] = append(all, seed), true
		}
	}
	return all
}

func TestEveryOperatorHasASeedThatRuns(t *testing.T) {
	covered := map[*schema.Def]bool{}
	for _, seed := range ownSeeds() {
		if finding, refusal := seed.check(time.Minute); finding != nil || refusal != nil {
			t.Errorf("%v: finding %v, refusal %v", seed, finding, refusal)
		}
		for _, n := range seed.nodes() {
			covered[seed.defOf(n)] = true
		}
	}
	for _, def := range offered() {
		if !covered[def] {
			t.Errorf("%s of opset %d needs a line in testdata/seeds.txt", def.Op, def.Since)
		}
	}
}
