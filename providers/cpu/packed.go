package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/packed" // Pack, Unpack and DequantizePacked
