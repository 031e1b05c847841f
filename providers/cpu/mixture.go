package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/mixture" // registers its kernels
