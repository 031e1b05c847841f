package kept

import (
	"context"
	"image"
	"io/fs"
	"time"
	"unsafe"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/providers"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/vision"
)

// Package graph.
var (
	_                                       = graph.Dynamic
	_ *string                               = &new(graph.Dim).Name
	_ *int                                  = &new(graph.Dim).Size
	_ *map[string]*tensor.Tensor            = &new(graph.Graph).Initializers
	_ *[]graph.ValueInfo                    = &new(graph.Graph).Inputs
	_ *string                               = &new(graph.Graph).Name
	_ *[]*graph.Node                        = &new(graph.Graph).Nodes
	_ *[]graph.ValueInfo                    = &new(graph.Graph).Outputs
	_ *string                               = &new(graph.LimitError).Limit
	_ *int64                                = &new(graph.LimitError).Max
	_ *int64                                = &new(graph.LimitError).Needed
	_ *int                                  = &new(graph.Limits).Depth
	_ *int64                                = &new(graph.Limits).FoldBytes
	_ *time.Duration                        = &new(graph.Limits).FoldTime
	_ *int64                                = &new(graph.Limits).ImagePixels
	_ *int64                                = &new(graph.Limits).LoadBytes
	_ *int                                  = &new(graph.Limits).Nodes
	_ *int                                  = &new(graph.Limits).Rank
	_ *int64                                = &new(graph.Limits).RunBytes
	_ *string                               = &new(graph.Metadata).Doc
	_ *string                               = &new(graph.Metadata).Domain
	_ *map[string]string                    = &new(graph.Metadata).Properties
	_ **graph.Graph                         = &new(graph.Model).Graph
	_ *graph.Metadata                       = &new(graph.Model).Metadata
	_ *map[string]int                       = &new(graph.Model).Opsets
	_ *map[string]any                       = &new(graph.Node).Attributes
	_ *string                               = &new(graph.Node).Domain
	_ *[]string                             = &new(graph.Node).Inputs
	_ *string                               = &new(graph.Node).Name
	_ *string                               = &new(graph.Node).Op
	_ *[]string                             = &new(graph.Node).Outputs
	_ *string                               = &new(graph.NodeError).Node
	_ *string                               = &new(graph.NodeError).Op
	_ *tensor.DType                         = &new(graph.Type).DType
	_ *[]graph.Dim                          = &new(graph.Type).Dims
	_ *string                               = &new(graph.ValueInfo).Name
	_ *graph.Type                           = &new(graph.ValueInfo).Type
	_ func(*graph.Node) string              = (*graph.Node).String
	_ func(graph.Dim) string                = graph.Dim.String
	_ func(graph.Type) string               = graph.Type.String
	_ func(tensor.DType, ...int) graph.Type = graph.TensorType
	_ *graph.Graph
	_ *graph.Limits
	_ *graph.Metadata
	_ *graph.Model
	_ *graph.Node
	_ *graph.NodeError
	_ *graph.Type
	_ *graph.ValueInfo
)

// Package models.
var (
	_ func([]byte, graph.Type) (tensor.Value, error)       = models.DecodeValue
	_ func() []byte                                        = models.Demo
	_ func(string, tensor.Value) ([]byte, error)           = models.EncodeValue
	_ func(string, ...models.Option) (*graph.Model, error) = models.Load
	_ func(graph.Limits) models.Option                     = models.WithLimits
)

// Package ops.
var (
	_ *string                                                            = &new(ops.Custom).Domain
	_ *string                                                            = &new(ops.Custom).Name
	_ *func(node *graph.Node, inputs []tensor.DType) (ops.Kernel, error) = &new(ops.Custom).New
	_ *[]tensor.DType                                                    = &new(ops.Kernel).Outputs
	_ *func(ctx context.Context, inputs, outputs []*tensor.Tensor) error = &new(ops.Kernel).Run
	_ *func(inputs, outputs []tensor.Shape) error                        = &new(ops.Kernel).Shape
	_ *ops.Custom
	_ *ops.Kernel
)

// Package cpu.
var (
	_ providers.Provider = cpu.New() // it takes options, but needs none
)

// Package cuda.
var (
	_                                                                  = cuda.Float16
	_                                                                  = cuda.Float32
	_                                                                  = cuda.TF32
	_ *uint64                                                          = &new(cuda.Device).MemoryBytes
	_ *string                                                          = &new(cuda.Device).Name
	_ func() ([]cuda.Device, error)                                    = cuda.Devices
	_ func(...cuda.Option) ([]cuda.Library, error)                     = cuda.Libraries
	_ func(...cuda.Option) providers.Provider                          = cuda.New
	_ func(int, tensor.DType, ...int) (*tensor.Tensor, error)          = cuda.NewPinned
	_ func(int, tensor.DType, ...int) (*tensor.Tensor, error)          = cuda.NewTensor
	_ func(int, *tensor.Tensor) (*tensor.Tensor, error)                = cuda.Upload
	_ func() cuda.Option                                               = cuda.WithFallback
	_ func(cuda.Precision) cuda.Option                                 = cuda.WithPrecision
	_ func(uintptr) cuda.Option                                        = cuda.WithWaitFor
	_ func() cuda.Option                                               = cuda.WithoutLibraries
	_ func(int, uintptr, tensor.DType, ...int) (*tensor.Tensor, error) = cuda.Wrap
	_                                                                  = cuda.ErrOutOfMemory
	_                                                                  = cuda.ErrUnavailable
)

// Package session.
var (
	_ *[]byte                                                                                               = &new(session.PanicError).Stack
	_ *any                                                                                                  = &new(session.PanicError).Value
	_ *int                                                                                                  = &new(session.Stats).ArenaBytes
	_ *int                                                                                                  = &new(session.Stats).DeviceArenaBytes
	_ *int                                                                                                  = &new(session.Stats).ArenaLowerBoundBytes
	_ *int64                                                                                                = &new(session.Stats).PatternHits
	_ *int64                                                                                                = &new(session.Stats).PatternMisses
	_ *int64                                                                                                = &new(session.Stats).Replays
	_ *int                                                                                                  = &new(session.Step).Depth
	_ *string                                                                                               = &new(session.Step).Node
	_ *string                                                                                               = &new(session.Step).Op
	_ *string                                                                                               = &new(session.Step).Provider
	_ *bool                                                                                                 = &new(session.Step).ShapeOnly
	_ *bool                                                                                                 = &new(session.Step).View
	_ *int64                                                                                                = &new(session.Timing).Bytes
	_ *int64                                                                                                = &new(session.Timing).Calls
	_ *int64                                                                                                = &new(session.Timing).FLOPs
	_ *string                                                                                               = &new(session.Timing).Node
	_ *string                                                                                               = &new(session.Timing).Op
	_ *string                                                                                               = &new(session.Timing).Output
	_ *string                                                                                               = &new(session.Timing).Provider
	_ *time.Duration                                                                                        = &new(session.Timing).Total
	_ *string                                                                                               = &new(session.Timing).Via
	_ func(*session.Runner, string, tensor.Value) error                                                     = (*session.Runner).Bind
	_ func(*session.Runner) error                                                                           = (*session.Runner).Close
	_ func(*session.Runner, string) (tensor.Value, error)                                                   = (*session.Runner).Output
	_ func(*session.Runner, context.Context) error                                                          = (*session.Runner).Run
	_ func(*session.Runner) session.Stats                                                                   = (*session.Runner).Stats
	_ func(*session.Runner) []session.Timing                                                                = (*session.Runner).Timings
	_ func(*session.Session) error                                                                          = (*session.Session).Close
	_ func(*session.Session) []graph.ValueInfo                                                              = (*session.Session).Inputs
	_ func(*session.Session) graph.Metadata                                                                 = (*session.Session).Metadata
	_ func(*session.Session, ...session.RunOption) (*session.Runner, error)                                 = (*session.Session).NewRunner
	_ func(*session.Session) []graph.ValueInfo                                                              = (*session.Session).Outputs
	_ func(*session.Session, context.Context, session.Values, ...session.RunOption) (session.Values, error) = (*session.Session).Run
	_ func(*session.Session) []session.Step                                                                 = (*session.Session).Steps
	_ func([]byte, ...session.Option) (*session.Session, error)                                             = session.Load
	_ func(*graph.Model, ...session.Option) (*session.Session, error)                                       = session.New
	_ func(string, ...session.Option) (*session.Session, error)                                             = session.Open
	_ func(fs.FS, string, ...session.Option) (*session.Session, error)                                      = session.OpenFS
	_ func(session.Limits) session.Option                                                                   = session.WithLimits
	_ func(*zap.Logger) session.Option                                                                      = session.WithLogger
	_ func(...ops.Custom) session.Option                                                                    = session.WithOperators
	_ func(...string) session.RunOption                                                                     = session.WithOutputs
	_ func(...string) session.Option                                                                        = session.WithOverridable
	_ func(string) session.Option                                                                           = session.WithProfileLabels
	_ func(...providers.Provider) session.Option                                                            = session.WithProviders
	_ func(string, string) session.RunOption                                                                = session.WithState
	_ func(int) session.Option                                                                              = session.WithThreads
	_ func(string) session.Option                                                                           = session.WithCache
	_ func(int64) session.Option                                                                            = session.WithCacheSize
	_ func() session.RunOption                                                                              = session.WithTimings
	_ func() session.Option                                                                                 = session.WithoutOptimization
	_ *session.LimitError
	_ *session.Limits
	_ *session.NodeError
	_ *session.PanicError
	_ *session.RunOption
	_ *session.Runner
	_ *session.Session
	_ *session.Values
	_ = session.ErrClosed
	_ = session.ErrInvalidInput
	_ = session.ErrInvalidModel
)

// Package tensor.
var (
	_                                                                         = tensor.BFloat16
	_                                                                         = tensor.Bool
	_                                                                         = tensor.Complex128
	_                                                                         = tensor.Complex64
	_                                                                         = tensor.Float16
	_                                                                         = tensor.Float32
	_                                                                         = tensor.Float4E2M1
	_                                                                         = tensor.Float64
	_                                                                         = tensor.Float8E4M3FN
	_                                                                         = tensor.Float8E4M3FNUZ
	_                                                                         = tensor.Float8E5M2
	_                                                                         = tensor.Float8E5M2FNUZ
	_                                                                         = tensor.Float8E8M0
	_                                                                         = tensor.Int16
	_                                                                         = tensor.Int2
	_                                                                         = tensor.Int32
	_                                                                         = tensor.Int4
	_                                                                         = tensor.Int64
	_                                                                         = tensor.Int8
	_                                                                         = tensor.String
	_                                                                         = tensor.Uint16
	_                                                                         = tensor.Uint2
	_                                                                         = tensor.Uint32
	_                                                                         = tensor.Uint4
	_                                                                         = tensor.Uint64
	_                                                                         = tensor.Uint8
	_                                                                         = tensor.Undefined
	_ *tensor.Value                                                           = &new(tensor.Optional).Value
	_ func(*tensor.Tensor, ...int) (*tensor.Tensor, error)                    = (*tensor.Tensor).Broadcast
	_ func(*tensor.Tensor) ([]byte, error)                                    = (*tensor.Tensor).Bytes
	_ func(*tensor.Tensor) (*tensor.Tensor, error)                            = (*tensor.Tensor).Clone
	_ func(*tensor.Tensor) error                                              = (*tensor.Tensor).Close
	_ func(*tensor.Tensor, *tensor.Tensor) error                              = (*tensor.Tensor).CopyFrom
	_ func(*tensor.Tensor) tensor.DType                                       = (*tensor.Tensor).DType
	_ func(*tensor.Tensor) string                                             = (*tensor.Tensor).Device
	_ func(*tensor.Tensor) bool                                               = (*tensor.Tensor).IsDense
	_ func(*tensor.Tensor) *tensor.Tensor                                     = (*tensor.Tensor).Move
	_ func(*tensor.Tensor, ...int) (*tensor.Tensor, error)                    = (*tensor.Tensor).Permute
	_ func(*tensor.Tensor, ...int) (*tensor.Tensor, error)                    = (*tensor.Tensor).Reshape
	_ func(*tensor.Tensor) tensor.Shape                                       = (*tensor.Tensor).Shape
	_ func(*tensor.Tensor, int, int, int, int) (*tensor.Tensor, error)        = (*tensor.Tensor).Slice
	_ func(*tensor.Tensor) string                                             = (*tensor.Tensor).String
	_ func(tensor.BF16) float32                                               = tensor.BF16.Float32
	_ func(tensor.DType) int                                                  = tensor.DType.Size
	_ func(tensor.DType) string                                               = tensor.DType.String
	_ func(tensor.F16) float32                                                = tensor.F16.Float32
	_ func(tensor.Shape, int) int                                             = tensor.Shape.Dim
	_ func(tensor.Shape) []int                                                = tensor.Shape.Dims
	_ func(tensor.Shape, tensor.Shape) bool                                   = tensor.Shape.Equal
	_ func(tensor.Shape) int                                                  = tensor.Shape.Len
	_ func(tensor.Shape) int                                                  = tensor.Shape.Rank
	_ func(tensor.Shape) string                                               = tensor.Shape.String
	_ func(tensor.Value) ([]float32, error)                                   = tensor.Data[float32]
	_ func(tensor.DType, []byte, ...int) (*tensor.Tensor, error)              = tensor.FromBytes
	_ func(tensor.DType, unsafe.Pointer, int, ...int) (*tensor.Tensor, error) = tensor.FromPointer
	_ func(tensor.DType, ...int) (*tensor.Tensor, error)                      = tensor.New
	_ func(float32) tensor.F16                                                = tensor.NewF16
	_ func(...int) (tensor.Shape, error)                                      = tensor.NewShape
	_ func([]float32, ...int) (*tensor.Tensor, error)                         = tensor.Of[float32]
	_ func(...*tensor.Tensor) (*tensor.Tensor, error)                         = tensor.Stack
	_ func(*tensor.Tensor, ...*tensor.Tensor) error                           = tensor.StackInto
	_ *tensor.BF16
	_ *tensor.DType
	_ *tensor.F16
	_ *tensor.Map[int64, float32]
	_ *tensor.Optional
	_ *tensor.Sequence
	_ *tensor.Shape
	_ *tensor.Tensor
	_ *tensor.Value
)

// Package vision.
var (
	_                                                           = vision.BGR
	_                                                           = vision.Bicubic
	_                                                           = vision.NCHW
	_                                                           = vision.NHWC
	_                                                           = vision.RGB
	_ *int64                                                    = &new(vision.DecodeOptions).MaxPixels
	_ *vision.Channels                                          = &new(vision.Options).Channels
	_ *tensor.DType                                             = &new(vision.Options).DType
	_ *vision.Filter                                            = &new(vision.Options).Filter
	_ *int                                                      = &new(vision.Options).Height
	_ *vision.Layout                                            = &new(vision.Options).Layout
	_ *[3]float32                                               = &new(vision.Options).Mean
	_ *float32                                                  = &new(vision.Options).Scale
	_ *int                                                      = &new(vision.Options).ShortSide
	_ *[3]float32                                               = &new(vision.Options).Std
	_ *int                                                      = &new(vision.Options).Width
	_ func([]byte, vision.DecodeOptions) (image.Image, error)   = vision.Decode
	_ func(*tensor.Tensor, image.Image, vision.Options) error   = vision.Fill
	_ func(image.Image, vision.Options) (*tensor.Tensor, error) = vision.Tensor
	_ *vision.Channels
	_ *vision.DecodeOptions
	_ *vision.Filter
	_ *vision.Layout
	_ *vision.Options
	_ = vision.ErrTooLarge
)
