/* What earlier passes may promise about an operand. */
#pragma once

/* A `math.tanh` that is marked `small` has an operand of less than this size. */
constexpr double TANH_SERIES = 0.6;
