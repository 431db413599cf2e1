// Samples each fruit's window: its colour, the segmenter's input, and depth that is already
// aligned. Twin of perceive/patch.rs.

#include "pixels.cuh"

struct Crops {
  Picture from;
  const unsigned short* depth;  // aligned to `from`; or null, which leaves zeros
  const Window* windows;
  unsigned char* colour;
  float* depth_m;
  float* planes;  // red, green, blue and the prompt
  Levels levels;
  unsigned side;
  float metres_per_unit;
};

// Two neighbouring pixels along one axis, and their weights in 256ths: none outside the picture.
struct Taps {
  unsigned pixel[2], weight[2];

  __device__ Taps(const Window& window, unsigned axis, unsigned sample, unsigned extent) {
    const float step = window.cell_px / window.samples;
    const float at = window.corner[axis] + (sample + 0.5f) * step - 0.5f;
    const unsigned second = roundf((at - floorf(at)) * 256);
    for (unsigned i = 0; i < 2; ++i) {
      const float whole = floorf(at) + i;
      const bool inside = 0 <= whole && whole < extent;
      pixel[i] = inside ? unsigned(whole) : 0;
      weight[i] = inside ? (i ? second : 256 - second) : 0;
    }
  }
};

// In 65536ths of a level, summed over the cell's samples.
__device__ inline void sum_samples(const Picture& from, const Window& window, unsigned column,
                                   unsigned row, unsigned (&sums)[3]) {
  for (unsigned y = 0; y < window.samples; ++y) {
    const Taps down(window, 1, row * window.samples + y, from.height);
    for (unsigned x = 0; x < window.samples; ++x) {
      const Taps across(window, 0, column * window.samples + x, from.width);
      for (unsigned tap = 0; tap < 4; ++tap) {
        const unsigned pixel = down.pixel[tap / 2] * from.width + across.pixel[tap % 2];
        const unsigned weight = down.weight[tap / 2] * across.weight[tap % 2];
        for (unsigned channel = 0; channel < 3; ++channel) {
          sums[channel] += weight * from.rgb[3 * pixel + channel];
        }
      }
    }
  }
}

__device__ inline float cover(unsigned cell, unsigned side, float reach) {
  return fminf(fmaxf(reach - fabsf(cell + 0.5f - side / 2.0f) + 0.5f, 0), 1);
}

// Grid: one thread a cell, by fruit.
extern "C" __global__ void crops(Crops job) {
  const unsigned cell = thread_number(), cells = job.side * job.side;
  if (cell >= cells) return;
  const unsigned column = cell % job.side, row = cell / job.side, fruit = blockIdx.y;
  const Window window = job.windows[fruit];

  unsigned sums[3] = {};
  sum_samples(job.from, window, column, row, sums);
  const unsigned total = 65536 * window.samples * window.samples;
  float* planes = job.planes + 4 * fruit * cells + cell;
  for (unsigned channel = 0; channel < 3; ++channel) {
    const unsigned char level = (sums[channel] + total / 2) / total;
    job.colour[3 * (fruit * cells + cell) + channel] = level;
    planes[channel * cells] = job.levels.apply(level, channel);
  }
  planes[3 * cells] =
      cover(row, job.side, window.reach[1]) * cover(column, job.side, window.reach[0]);

  const float x = window.corner[0] + (column + 0.5f) * window.cell_px;
  const float y = window.corner[1] + (row + 0.5f) * window.cell_px;
  const bool read = job.depth && 0 <= x && x < job.from.width && 0 <= y && y < job.from.height;
  job.depth_m[fruit * cells + cell] =
      read ? job.depth[unsigned(y) * job.from.width + unsigned(x)] * job.metres_per_unit : 0;
}
