package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/quantized" // registers its kernels
