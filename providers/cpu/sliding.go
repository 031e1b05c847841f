package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/sliding" // convolution and pooling
