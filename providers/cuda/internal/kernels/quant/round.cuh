#pragma once

#include "../param/element.cuh"
#include "params.cuh"

// round_between rounds halves to even. NaN gives low.
DEVICE float round_between(float x, float low, float high) { return x > low ? rintf(fminf(x, high)) : low; }
