package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/views" // registers its kernels
