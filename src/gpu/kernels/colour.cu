// Converts a camera's pixels to RGB. Twin of camera/colour.rs.

#include "block.cuh"

struct ToRgb {
  const unsigned char* raw;
  unsigned char* rgb;
  unsigned pixels;
  unsigned is_yuyv;  // else BGR
};

__device__ inline unsigned char from_256ths(int level) {
  return min(max((level + 128) >> 8, 0), 255);
}

// One thread a pixel.
extern "C" __global__ void to_rgb(ToRgb job) {
  const unsigned pixel = thread_number();
  if (pixel >= job.pixels) return;
  unsigned char* rgb = job.rgb + 3 * pixel;
  if (job.is_yuyv) {
    const unsigned char* pair = job.raw + 4 * (pixel / 2);
    const int y = 298 * (job.raw[2 * pixel] - 16), u = pair[1] - 128, v = pair[3] - 128;
    rgb[0] = from_256ths(y + 409 * v);
    rgb[1] = from_256ths(y - 100 * u - 208 * v);
    rgb[2] = from_256ths(y + 516 * u);
  } else {
    for (unsigned channel = 0; channel < 3; ++channel) {
      rgb[channel] = job.raw[3 * pixel + 2 - channel];
    }
  }
}
