package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/containers" // registers its kernels
