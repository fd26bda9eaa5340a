// Takes every thread of a gather's or a scatter's grid through the indexing of derived/cuda.cuh.
// Each element, and each chunk of its long sum, must be reached exactly once.
#include "opsmith/derived/grid.h"

#include "check.h"

using namespace opsmith;
using namespace opsmith::detail;
using namespace opsmith::detail::derived;

template <bool Chunked, bool Gradients, bool Walks>
struct Kind {
  static constexpr bool kChunked = Chunked, kGradients = Gradients, kWalks = Walks;
};

int long_walks = 0, shared_sums = 0;

template <class K, class I, int Rank>
void check(const Domain<Rank>& domain, Index chunks, bool adds) {
  const Grid<I, Rank> grid = plan_grid<K, I>(domain, chunks, adds);
  long_walks += grid.steps > 1;
  shared_sums += grid.chunk.threads > 1;
  const int lanes = grid.chunk.threads;
  const int shares = std::max(K::kGradients ? grid.chunks : std::min(grid.chunks, lanes), 1);
  std::vector<unsigned char> visits(domain.count * shares);
  for (std::uint32_t index = 0; index < grid.blocks; ++index) {
    std::uint32_t block = index;
    const I in_plane = take(block, grid.pixel.blocks);
    const I channel_block = take(block, grid.channel.blocks);
    const int chunk_block = K::kChunked ? take(block, grid.chunk.blocks) : 0;
    for (unsigned thread = 0; thread < kBlockThreads; ++thread) {
      const auto along = [&](const Direction& way) { return thread >> way.shift & (way.threads - 1); };
      I pixel = (I{block} * grid.pixel.blocks.divisor + in_plane) * grid.pixel.threads + along(grid.pixel);
      const int share = chunk_block * lanes + along(grid.chunk);
      if (pixel >= grid.pixels || share >= shares) continue;
      std::array<Index, Rank> at;
      for (int dim = Rank - 1; dim > 1; --dim) at[dim] = take(pixel, grid.sizes[dim]);
      if constexpr (Rank > 0) at[0] = pixel;
      const auto run = [&](I channel) {
        if constexpr (Rank > 1) at[1] = channel;
        Index element = 0;
        for (int dim = 0; dim < Rank; ++dim) {
          require(at[dim] < domain.sizes[dim], "coordinates are in range");
          element = element * domain.sizes[dim] + at[dim];
        }
        require(visits[element * shares + share]++ == 0, "no element is taken twice");
      };
      const I first = channel_block * grid.channel.threads * grid.steps;
      if constexpr (K::kChunked && K::kGradients) {
        const I start = first + along(grid.channel) * grid.steps;
        for (I c = start; c < std::min<I>(start + grid.steps, grid.channels); ++c) run(c);
      } else {
        const I end = std::min<I>(grid.channels, first + grid.channel.threads * grid.steps);
        for (I c = first + along(grid.channel); c < end; c += grid.channel.threads) {
          run(c);
          if (!K::kWalks) break;
        }
      }
    }
  }
  require(std::ranges::count(visits, 0) == 0, "every element is taken");
}

template <int Rank>
void check_random_domain(Index most) {
  FakeHost host;
  Index count = 1;
  for (int dim = 0; dim < Rank; ++dim)
    count *= host.shape.emplace_back(std::min(most / count, one_of({1, 2, 3, 7, 8, 9, 31, 33, 300, 4099})));
  std::shuffle(host.shape.begin(), host.shape.end(), generator);
  host.channels_last = Rank > 3 && below(2);
  const PassSpec pass{};
  const Domain<Rank> domain(Launch{host, pass, DType::float32, nullptr, {}, 0}, 0);
  const Index chunks = one_of({0, 1, 3, 33}) % (count > 100'000 ? 4 : 64);
  const bool adds = below(2);

  problem = "sizes";
  for (Index size : host.shape) problem += " " + std::to_string(size);
  problem += (host.channels_last ? ", channels last, " : ", ") + std::to_string(chunks) + " chunks";
  check<Kind<false, false, false>, std::uint64_t>(domain, 0, adds);
  check<Kind<false, false, true>, std::uint32_t>(domain, 0, adds);
  check<Kind<false, true, true>, std::uint32_t>(domain, 0, true);
  check<Kind<true, false, true>, std::uint32_t>(domain, chunks, adds);
  check<Kind<true, true, true>, std::uint32_t>(domain, chunks, true);
}

int main() {
  check_random_domain<0>(1);
  for (int turn = 0; turn < 100; ++turn) {
    // Threads walk only in a domain that more than fills a GPU.
    const Index most = turn % 8 == 0 ? 6 * kThreadsToFill : 5000;
    check_random_domain<1>(most);
    check_random_domain<2>(most);
    check_random_domain<3>(most);
    check_random_domain<4>(most);
    check_random_domain<5>(most);
  }
  std::printf("long walks: %d\nshared sums: %d\n", long_walks, shared_sums);
}
