package cuda

import (
	// These fill the table of package bind.
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/attention"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/axes"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/elementwise"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/matrix"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/movement"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/quantized"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/rnn"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/sampling"
	_ "github.com/ortgo/ortgo/providers/cuda/internal/bind/sliding"
)
