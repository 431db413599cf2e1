// Finds the peaks of the detector's heat map. Twin of perceive/detect.rs.

#include "block.cuh"

struct Peak {
  unsigned cell;
  float values[5];
};

struct Peaks {
  const float* cells;
  Peak* found;  // the first holds the count in its `cell`; the rest follow in any order
  int columns, rows;
  float min_logit;
  unsigned padding;
};

// Hotter than its eight neighbours; of equals, the first.
__device__ inline bool is_peak(const Peaks& job, int cell) {
  const int column = cell % job.columns, row = cell / job.columns;
  const float heat = job.cells[cell];
  if (!(heat >= job.min_logit)) return false;
  for (int y = max(row - 1, 0); y < min(row + 2, job.rows); ++y) {
    for (int x = max(column - 1, 0); x < min(column + 2, job.columns); ++x) {
      const int other = y * job.columns + x;
      if (job.cells[other] > heat || (job.cells[other] == heat && other < cell)) return false;
    }
  }
  return true;
}

// One block: a heat map is a few thousand cells, and this way no counter has to be cleared first.
extern "C" __global__ void peaks(Peaks job) {
  __shared__ unsigned count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const int cells = job.columns * job.rows;
  for (int cell = threadIdx.x; cell < cells; cell += THREADS) {
    if (!is_peak(job, cell)) continue;
    Peak& peak = job.found[1 + atomicAdd(&count, 1u)];
    peak.cell = cell;
    for (int plane = 0; plane < 5; ++plane) peak.values[plane] = job.cells[plane * cells + cell];
  }
  __syncthreads();
  if (threadIdx.x == 0) job.found[0].cell = count;
}
