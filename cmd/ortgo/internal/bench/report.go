package bench

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/version"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// reportVersion rises when a field of the JSON report changes its meaning or goes away, but not when
// one is added. Users store reports, so Read must go on reading every earlier version.
const reportVersion = 1

// Report is the result of a benchmark. docs/reference/bench.md defines its fields.
type Report struct {
	Version     int               `json:"version"`
	Model       string            `json:"model"`
	Inputs      map[string]string `json:"inputs"`
	Dims        map[string]int    `json:"dims,omitempty"`
	Provider    string            `json:"provider"`
	Precision   string            `json:"precision,omitempty"` // on the CPU, unless it is fp32
	Threads     int               `json:"threads"`
	Concurrency int               `json:"concurrency"`
	Optimized   bool              `json:"optimized"`
	Duration    float64           `json:"duration_ms"`

	Time           time.Time `json:"time"`
	Platform       string    `json:"platform"`
	CPU            string    `json:"cpu"`
	GOMAXPROCS     int       `json:"gomaxprocs"`
	InstructionSet string    `json:"instruction_set"`
	OrtgoVersion   string    `json:"ortgo_version"`
	GoVersion      string    `json:"go_version"`

	Interrupted bool    `json:"interrupted,omitempty"`
	Runs        int64   `json:"runs"`
	P50         float64 `json:"p50_ms"`
	P90         float64 `json:"p90_ms"`
	P99         float64 `json:"p99_ms"`
	Mean        float64 `json:"mean_ms"`
	Throughput  float64 `json:"runs_per_second"`
	SessionP50  float64 `json:"session_p50_ms"`
	Load        float64 `json:"load_ms"`
	FirstRun    float64 `json:"first_run_ms"`

	Allocs          float64 `json:"allocs_per_run"`
	Arena           int64   `json:"arena_bytes"`
	ArenaLowerBound int64   `json:"arena_lower_bound_bytes"`
	PatternHits     int64   `json:"pattern_hits"`
	PatternMisses   int64   `json:"pattern_misses"`
	PeakRSS         int64   `json:"peak_rss_bytes"`
	StartRSS        int64   `json:"start_rss_bytes"`

	Rounds []Round    `json:"rounds"`
	GPU    *GPU       `json:"gpu,omitempty"`
	Ops    []OpTime   `json:"ops,omitempty"`
	Nodes  []NodeTime `json:"nodes,omitempty"`
}

// Round is one of the stretches into which timed runs are cut. An operator's has no median.
type Round struct {
	Runs int64   `json:"runs"`
	P50  float64 `json:"p50_ms,omitempty"`
	Mean float64 `json:"mean_ms"`
}

// Cost is what a part of the model takes in the mean run.
type Cost struct {
	Mean  float64 `json:"mean_ms"`
	FLOPs int64   `json:"flops"`
	Bytes int64   `json:"bytes"`
}

// OpTime is the cost of all the nodes of one operator.
type OpTime struct {
	Op    string `json:"op"`
	Nodes int    `json:"nodes"`
	Cost
	Rounds []Round `json:"rounds"`
}

// NodeTime is the cost of one node.
type NodeTime struct {
	Node   string `json:"node"`
	Op     string `json:"op"`
	Output string `json:"output"`
	Cost
}

// GPU is the part of a report that only a run on a GPU has.
type GPU struct {
	Name       string `json:"name"`
	Precision  string `json:"precision"`
	DriverOnly bool   `json:"driver_only"`
	// Tensors says where the Runner's inputs and outputs lie: host, pinned or device.
	Tensors string  `json:"tensors"`
	Arena   int64   `json:"arena_bytes"`
	Replays float64 `json:"replays_per_run"`

	Libraries []Library `json:"libraries"`
}

// Library says whether one of NVIDIA's libraries is used, and if not, why.
type Library struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Used    bool   `json:"used"`
	Reason  string `json:"reason,omitempty"`
}

// NewReport starts a report with what is known before the first run.
func NewReport(model string, load time.Duration, inputs session.Values) *Report {
	r := &Report{
		Version: reportVersion, Model: model, Load: milliseconds(load), Inputs: map[string]string{},
		Time: time.Now().UTC().Truncate(time.Second), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		CPU: cpuName(), GOMAXPROCS: runtime.GOMAXPROCS(0), InstructionSet: isa.Best().String(),
		OrtgoVersion: version.Get().Version, GoVersion: runtime.Version(),
	}
	for name, value := range inputs {
		r.Inputs[name] = describe(value)
	}
	return r
}

// describe decides which reports are compared with each other, so its texts must stay as they are.
func describe(value tensor.Value) string {
	switch v := value.(type) {
	case *tensor.Tensor:
		return fmt.Sprintf("%v%v", v.DType(), v.Shape().Dims())
	case tensor.Sequence:
		return fmt.Sprintf("sequence[%d]", len(v))
	case tensor.Optional:
		if v.Value == nil {
			return "none"
		}
		return describe(v.Value)
	}
	return "map"
}

// Sizes lists the dimensions that the user chose, as NAME=N.
func Sizes(dims map[string]int) (sizes []string) {
	for _, name := range slices.Sorted(maps.Keys(dims)) {
		sizes = append(sizes, name+"="+strconv.Itoa(dims[name]))
	}
	return sizes
}
