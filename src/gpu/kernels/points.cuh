// Points, and one set of values for each fruit.
#pragma once

#include "block.cuh"

struct Vec3 {
  float x, y, z;
};

__device__ inline Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline Vec3 operator*(Vec3 a, float k) { return {a.x * k, a.y * k, a.z * k}; }
__device__ inline Vec3 operator/(Vec3 a, float k) { return {a.x / k, a.y / k, a.z / k}; }
__device__ inline float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline float norm_squared(Vec3 a) { return dot(a, a); }
__device__ inline Vec3 cross(Vec3 a, Vec3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// A batch is one of these for each set, and then the values: one array, so one copy.
struct Set {
  unsigned start;  // in 32-bit words, from the start of the batch
  unsigned count;
  float tolerance;  // RANSAC's
};

template <typename T>
__device__ inline const T* values_of(const Set* batch, Set set) {
  return reinterpret_cast<const T*>(reinterpret_cast<const float*>(batch) + set.start);
}

// Every thread of the block visits every point, a tile of shared memory at a time.
template <typename Visit>
__device__ inline void visit_all(const Vec3* points, unsigned count, Visit visit) {
  struct alignas(16) Padded {  // one load, not three
    Vec3 at;
  };
  __shared__ Padded tile[THREADS];
  for (unsigned first = 0; first < count; first += THREADS) {
    const unsigned size = min(count - first, THREADS);
    if (threadIdx.x < size) tile[threadIdx.x].at = points[first + threadIdx.x];
    __syncthreads();
    for (unsigned i = 0; i < size; ++i) visit(tile[i].at);
    __syncthreads();
  }
}
