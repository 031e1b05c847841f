package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/text" // registers its kernels
