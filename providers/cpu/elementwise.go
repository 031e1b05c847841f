package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/elementwise" // registers its kernels
