// Pictures, and the windows that are cut from them.
#pragma once

#include "block.cuh"

// Red, green and blue, row by row.
struct Picture {
  const unsigned char* rgb;
  unsigned width, height;
};

// From 8-bit levels to a network's input.
struct Levels {
  float gain[3], offset[3];

  __device__ float apply(float level, unsigned channel) const {
    return level * gain[channel] - offset[channel];
  }
};

// One fruit's square of the colour picture.
struct Window {
  float corner[2];
  float cell_px;
  float reach[2];      // half the prompt box's size, in cells
  unsigned samples;    // across one cell
  unsigned region[4];  // left, top, right, bottom of the depth pixels that may land in it
};
