package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/matrix" // registers its kernels
