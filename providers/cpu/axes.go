package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/axes" // registers its kernels
