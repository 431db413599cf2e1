// Resizes and normalises the frame for the detector, in one pass. Twin of perceive/shrink.rs.

#include "pixels.cuh"

struct Shrink {
  Picture from;
  float* planes;
  unsigned width, height;
  Levels levels;
  float flat;  // the filter is a trapezoid: 1 out to here, and 0 from 1 - flat
  unsigned padding;
};

// The source pixels under one output pixel, along one axis.
struct Span {
  float centre, width, flat;
  int first, end;

  __device__ Span(unsigned at, unsigned from, unsigned to, float flat) : flat(flat) {
    const float scale = float(from) / to;
    centre = (at + 0.5f) * scale;
    width = fmaxf(scale, 1);
    first = max(int(ceilf(centre - (1 - flat) * width - 0.5f)), 0);
    end = min(int(ceilf(centre + (1 - flat) * width - 0.5f)), int(from));
  }

  __device__ float weight(int pixel) const {
    const float off_centre = fabsf(pixel + 0.5f - centre) / width;
    return fminf(fmaxf((1 - flat - off_centre) / (1 - 2 * flat), 0), 1);
  }
};

// One thread an output pixel.
extern "C" __global__ void shrink(Shrink job) {
  const unsigned pixel = thread_number(), pixels = job.width * job.height;
  if (pixel >= pixels) return;
  const Span across(pixel % job.width, job.from.width, job.width, job.flat);
  const Span down(pixel / job.width, job.from.height, job.height, job.flat);
  float sums[3] = {}, total = 0;
  for (int y = down.first; y < down.end; ++y) {
    const float row_weight = down.weight(y);
    for (int x = across.first; x < across.end; ++x) {
      const float weight = row_weight * across.weight(x);
      const unsigned char* rgb = job.from.rgb + 3 * (y * job.from.width + x);
      for (unsigned channel = 0; channel < 3; ++channel) sums[channel] += weight * rgb[channel];
      total += weight;
    }
  }
  for (unsigned channel = 0; channel < 3; ++channel) {
    job.planes[channel * pixels + pixel] = job.levels.apply(sums[channel] / total, channel);
  }
}
