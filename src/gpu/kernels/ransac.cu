// RANSAC for a sphere, one thread a hypothesis. Twin of size/ransac.rs.

#include "points.cuh"

struct Ransac {
  Batch batch;
  unsigned long long seed;
  unsigned rounds;
  float enough;
  float min_spread;
  unsigned padding;
};

// A merit is a score above the complement of the round: of equal scores, the first round wins.
constexpr unsigned ROUND_BITS = 12;
constexpr unsigned LAST_ROUND = (1u << ROUND_BITS) - 1;
constexpr unsigned ENOUGH_SCORE = ~0u >> ROUND_BITS;

// Draws points with PCG-XSH-RR 64/32, on the stream that is the round's number.
struct Sampler {
  const Vec3* points;
  unsigned count;
  unsigned long long state, increment;

  __device__ Sampler(const Vec3* points, unsigned count, unsigned long long seed, unsigned round)
      : points(points), count(count), state(seed + 2ull * round + 1), increment(2ull * round + 1) {
    step();
  }

  __device__ void step() { state = state * 6364136223846793005ull + increment; }

  __device__ Vec3 draw() {
    const unsigned mixed = ((state >> 18) ^ state) >> 27, turn = state >> 59;
    const unsigned long long random = mixed >> turn | mixed << (-turn & 31);
    step();
    return points[random * count >> 32];
  }
};

struct Hypothesis {
  bool sound;
  Vec3 centre;
  float radius;
};

__device__ inline Hypothesis sphere_through(Sampler& sampler, float min_spread) {
  const Vec3 a = sampler.draw();
  const Vec3 u = sampler.draw() - a, v = sampler.draw() - a, w = sampler.draw() - a;
  const float uu = norm_squared(u), vv = norm_squared(v), ww = norm_squared(w);
  const float volume = dot(u, cross(v, w));
  const Vec3 offset = (cross(v, w) * uu + cross(w, u) * vv + cross(u, v) * ww) / (2 * volume);
  return {volume * volume > min_spread * (uu * vv * ww), a + offset, sqrtf(norm_squared(offset))};
}

// Every thread calls it, each for its own round.
__device__ inline unsigned merit(const Ransac& job, unsigned round) {
  const Set set = job.batch.set();
  const Vec3* points = job.batch.values<Vec3>();
  Hypothesis guess = {};
  if (round < job.rounds && set.count > 0) {
    Sampler sampler(points, set.count, job.seed, round);
    guess = sphere_through(sampler, job.min_spread);
  }
  const float inner = fmaxf(guess.radius - set.tolerance, 0), outer = guess.radius + set.tolerance;
  unsigned inliers = 0;
  visit_all(points, set.count, [&](Vec3 at) {
    const float square = norm_squared(at - guess.centre);
    inliers += inner * inner <= square && square <= outer * outer;
  });
  const unsigned score = inliers >= job.enough * set.count ? ENOUGH_SCORE : inliers;
  return guess.sound && inliers > 0 ? score << ROUND_BITS | (LAST_ROUND - round) : 0;
}

// One block a set. It tries a round for each thread at a time, and stops once one has enough
// inliers, as one of the first usually has.
extern "C" __global__ void ransac(Ransac job) {
  unsigned best = 0;
  for (unsigned first = 0; first < job.rounds; first += THREADS) {
    best = max(best, block_max(merit(job, first + threadIdx.x)));
    if (best >> ROUND_BITS == ENOUGH_SCORE) break;
  }
  if (threadIdx.x == 0) job.batch.answer().merit = best;
}
