package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/classical" // registers its kernels
