package main

import (
	"runtime"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/session"
)

// demoPath stands for the embedded demo model.
const demoPath = ""

var (
	cpuPrecisions = map[string]cpu.Precision{"fp32": cpu.Float32, "tf32": cpu.TF32, "bf16": cpu.BFloat16}
	gpuPrecisions = map[string]cuda.Precision{"fp32": cuda.Float32, "tf32": cuda.TF32, "bf16": cuda.BFloat16, "fp16": cuda.Float16}
)

// gpuFlags mean nothing on the CPU. Not every command has the last two.
var gpuFlags = []string{"device", "driver-only", "fallback", "on-device", "pinned"}

// sessionFlags are shared by the commands that load a model.
type sessionFlags struct {
	threads, device                  int
	provider, precision              string
	noOptimize, driverOnly, fallback bool

	limits    session.Limits
	cache     string
	cacheSize sizeFlag
	// profileLabels is the model's name in a profile, if there is to be one.
	profileLabels string

	warnings *zap.Logger
}

func (f *sessionFlags) register(c *cobra.Command) {
	c.Flags().IntVar(&f.threads, "threads", runtime.GOMAXPROCS(0), "use up to `N` threads for one run")
	c.Flags().StringVar(&f.provider, "provider", "cpu", "run on this `provider`: cpu, or cuda for an NVIDIA GPU")
	c.Flags().BoolVar(&f.noOptimize, "no-optimize", false, "run the graph as it is written, without folding or fusing")
	c.Flags().StringVar(&f.precision, "precision", "fp32", "let float32 products round as this `format` does, to go faster: fp32, tf32, bf16 or fp16 (GPU)")
	c.Flags().IntVar(&f.device, "device", 0, "use GPU number `N`")
	c.Flags().BoolVar(&f.driverOnly, "driver-only", false, "leave cuBLASLt and cuDNN alone, even if they are installed")
	c.Flags().BoolVar(&f.fallback, "fallback", false, "if there is no usable GPU, warn and run on the CPU")
	c.Flags().Var((*limitsFlag)(&f.limits), "limit", "set a limit, as `NAME=VALUE`: "+limitNames)
	c.Flags().StringVar(&f.cache, "cache", "", "keep packed weights in `DIR`, for processes to share and for quicker starts")
	c.Flags().Var(&f.cacheSize, "cache-size", "keep the --cache folder within this `size` (default 16GiB)")
}

func (f *sessionFlags) validate(c *cobra.Command) error {
	_, onCPU := cpuPrecisions[f.precision]
	_, onGPU := gpuPrecisions[f.precision]
	switch {
	case f.threads < 1:
		return usagef("--threads must be at least 1, not %d", f.threads)
	case f.provider != "cpu" && f.provider != "cuda":
		return usagef("--provider takes cpu or cuda, not %q", f.provider)
	case f.provider == "cpu" && !onCPU:
		return usagef("on the CPU, --precision takes fp32, tf32 or bf16, not %q", f.precision)
	case f.provider == "cuda" && !onGPU:
		return usagef("on a GPU, --precision takes fp32, tf32, bf16 or fp16, not %q", f.precision)
	case c.Flags().Changed("cache-size") && f.cache == "":
		return usagef("--cache-size needs --cache")
	case c.Flags().Changed("cache-size") && f.cacheSize <= 0:
		return usagef("--cache-size must be above 0, not %v", &f.cacheSize)
	case f.device < 0:
		return usagef("--device must be 0 or more, not %d", f.device)
	}
	for _, name := range gpuFlags {
		if f.provider == "cpu" && c.Flags().Changed(name) {
			return usagef("--%s needs --provider cuda", name)
		}
	}
	if f.fallback && (c.Flags().Changed("on-device") || c.Flags().Changed("pinned")) {
		return usagef("--on-device and --pinned need a GPU, so they exclude --fallback")
	}
	f.warnings = logger(c)
	return nil
}

func (f *sessionFlags) open(path string) (*session.Session, error) {
	if path == demoPath {
		return session.Load(models.Demo(), f.options()...)
	}
	return session.Open(path, f.options()...)
}

func (f *sessionFlags) options() []session.Option {
	options := []session.Option{session.WithThreads(f.threads), session.WithLogger(f.warnings), session.WithLimits(f.limits)}
	options = append(options, session.WithProfileLabels(f.profileLabels), session.WithCache(f.cache), session.WithCacheSize(int64(f.cacheSize)))
	if f.noOptimize {
		options = append(options, session.WithoutOptimization())
	}
	if f.provider == "cuda" {
		options = append(options, session.WithProviders(cuda.New(f.cudaOptions()...)))
	} else {
		options = append(options, session.WithProviders(cpu.New(cpu.WithPrecision(cpuPrecisions[f.precision]))))
	}
	return options
}

func (f *sessionFlags) cudaOptions() []cuda.Option {
	options := []cuda.Option{cuda.WithDevice(f.device), cuda.WithPrecision(gpuPrecisions[f.precision])}
	if f.driverOnly {
		options = append(options, cuda.WithoutLibraries())
	}
	if f.fallback {
		options = append(options, cuda.WithFallback())
	}
	return options
}
