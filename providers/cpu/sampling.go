package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/sampling" // resizing, and sampling at grids and regions
