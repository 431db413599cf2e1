// Carries depth from its own sensor into each fruit's window. Twin of perceive/align.rs.

#include "pixels.cuh"
#include "points.cuh"

struct Lens {
  unsigned width, height;
  float fx, fy, cx, cy;
};

struct Align {
  const unsigned short* depth;
  const Window* windows;
  unsigned* depth_m;  // the bits of floats, which sort as they do when none is negative
  Lens sensor, colour;
  Vec3 rotation[3];  // rows
  Vec3 translation_m;
  unsigned side;
  float metres_per_unit;
};

// Where the colour camera sees the sensor's point at `x`, `y` and depth `z`; and its depth there.
__device__ inline Vec3 carry(const Align& job, float x, float y, float z) {
  const Lens &from = job.sensor, &to = job.colour;
  const Vec3 point = {(x - 0.5f - from.cx) / from.fx * z, (y - 0.5f - from.cy) / from.fy * z, z};
  const Vec3 moved = Vec3{dot(job.rotation[0], point), dot(job.rotation[1], point),
                          dot(job.rotation[2], point)} + job.translation_m;
  return {to.fx * moved.x / moved.z + to.cx + 0.5f, to.fy * moved.y / moved.z + to.cy + 0.5f,
          moved.z};
}

// The first cell whose centre is at or past the colour picture's `pixel` along `axis`.
__device__ inline unsigned first_cell(const Align& job, const Window& window, unsigned axis,
                                      float pixel) {
  const float extent = axis ? job.colour.height : job.colour.width;
  const float cells = (fminf(fmaxf(pixel, 0), extent) - window.corner[axis]) / window.cell_px;
  return fminf(fmaxf(ceilf(cells - 0.5f), 0), float(job.side));
}

// One block a fruit.
extern "C" __global__ void align(Align job) {
  constexpr unsigned NOTHING = ~0u;
  const Window window = job.windows[blockIdx.x];
  const unsigned cells = job.side * job.side;
  unsigned* patch = job.depth_m + blockIdx.x * cells;
  for (unsigned cell = threadIdx.x; cell < cells; cell += THREADS) patch[cell] = NOTHING;
  __syncthreads();

  const unsigned width = window.region[2] - window.region[0];
  for (unsigned i = threadIdx.x; i < width * (window.region[3] - window.region[1]); i += THREADS) {
    const unsigned x = window.region[0] + i % width, y = window.region[1] + i / width;
    const float z = job.depth[y * job.sensor.width + x] * job.metres_per_unit;
    const Vec3 from = carry(job, x, y, z), to = carry(job, x + 1, y + 1, z);
    if (!(z > 0 && from.z > 0 && to.z > 0)) continue;
    const unsigned left = first_cell(job, window, 0, floorf(from.x));
    const unsigned right = first_cell(job, window, 0, floorf(to.x) + 1);
    const unsigned bottom = first_cell(job, window, 1, floorf(to.y) + 1);
    for (unsigned row = first_cell(job, window, 1, floorf(from.y)); row < bottom; ++row) {
      for (unsigned column = left; column < right; ++column) {
        atomicMin(&patch[row * job.side + column], __float_as_uint((from.z + to.z) / 2));
      }
    }
  }
  __syncthreads();
  for (unsigned cell = threadIdx.x; cell < cells; cell += THREADS) {
    atomicCAS(&patch[cell], NOTHING, 0u);
  }
}
