package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/movement" // registers its kernels
