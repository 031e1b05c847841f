package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/random" // registers its kernels
