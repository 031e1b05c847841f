package cpu

import _ "github.com/ortgo/ortgo/providers/cpu/internal/bind/spectral" // Fourier transforms, their windows, and determinants
