package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/rnn" // registers its kernels
