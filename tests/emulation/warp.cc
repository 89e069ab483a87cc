// Runs a grid one team at a time, with a fibre for each lane. A team is a warp or a whole block.
//
// A lane runs until it meets the others at a barrier, a shuffle or the kernel's end; the order of
// the lanes is drawn afresh each time. swapcontext makes a system call, so it only creates the
// fibres, and the compiler's own setjmp switches between them.
// Functions that jump are `noipa`, or their callers would assume that some registers survive.

#include "warp.h"

#include <cstdio>
#include <ucontext.h>

Index threadIdx, blockIdx, blockDim, gridDim;
unsigned lanes;
Bits team_began;

namespace {

constexpr unsigned WARP = 32, MAX_LANES = 1024, SEVERAL = ~0u;
constexpr Bits END = 1;

using Place = void* [5];
Place caller, start[MAX_LANES], paused[MAX_LANES];
char stacks[MAX_LANES][(1 << 16) + 320];  // the odd size keeps their tops in different cache sets
char message[200];

void (*kernel)();
Bits entropy, awaited, offered[2][MAX_LANES];
unsigned lane, arrived, step, shift;
// Clocks that never go back: the meetings so far, and their count at three recent events.
Bits now, launch_began, last_barrier;

[[noreturn, gnu::noipa]] void jump(Place place) { __builtin_longjmp(place, 1); }

void begin_round() {
  entropy = entropy * 6364136223846793005 + 1442695040888963407;
  step = entropy >> 56 | 1;
  shift = entropy >> 40;
  arrived = 0;
  now++;
}

[[noreturn]] void run_next_lane() {
  lane = (arrived * step + shift) % lanes;
  threadIdx.x = threadIdx.x / lanes * lanes + lane;
  jump(now == team_began ? start[lane] : paused[lane]);
}

[[gnu::noipa]] void meet(Bits site, bool is_barrier) {
  if (arrived > 0 && site != awaited)
    fault("divergence: the lanes did not all reach the same shuffle or barrier");
  awaited = site;
  if (__builtin_setjmp(paused[lane])) return;
  if (++arrived == lanes) {
    if (site == END) jump(caller);
    begin_round();
    if (is_barrier) last_barrier = now;
  }
  run_next_lane();
}

void fibre() {
  if (!__builtin_setjmp(start[lane])) jump(caller);
  kernel();
  meet(END, false);
}

[[gnu::noipa]] void create_fibre() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[lane], 0, sizeof stacks[lane]};
  makecontext(&context, fibre, 0);
  if (!__builtin_setjmp(caller)) setcontext(&context);
}

[[gnu::noipa]] void run_team() {
  begin_round();
  team_began = last_barrier = now;
  if (!__builtin_setjmp(caller)) run_next_lane();
}

// The latest accesses to an address. Addresses that collide evict each other, which may hide a
// race but cannot invent one.
struct History {
  const void* address;
  Bits written, read;
  unsigned writer, reader;
} histories[1 << 13];

inline History& slot_of(const void* address) {
  return histories[Bits(address) * 0x9E3779B97F4A7C15 >> 51];
}

inline History& history_of(const void* address) {
  History& history = slot_of(address);
  if (history.address != address) history = {address};
  if (history.written >= launch_began) {
    if (history.written < team_began) fault("race: another warp wrote this element");
    // A shuffle makes lanes wait, but CUDA does not promise that it makes their writes visible.
    if (history.written >= last_barrier && history.writer != lane)
      fault("race: lane %ld wrote this element, with no barrier since", history.writer);
  }
  return history;
}

// A shuffle waits for the reads of its own warp, but not for those of a block's other warps.
inline bool read_lately(const History& history) {
  return history.read >= (lanes == WARP ? now : last_barrier);
}

struct FlushToZero {
#ifdef __SSE__
  unsigned before = __builtin_ia32_stmxcsr();
  FlushToZero() { __builtin_ia32_ldmxcsr(before | 0x8040); }
  ~FlushToZero() { __builtin_ia32_ldmxcsr(before); }
#endif
};

}  // namespace

void note_read(const void* address) {
  History& history = history_of(address);
  if (history.read >= launch_began && history.read < team_began) return;  // remember that warp
  history.reader = read_lately(history) && history.reader != lane ? SEVERAL : lane;
  history.read = now;
}

void note_write(const void* address) {
  History& history = history_of(address);
  if (history.read >= launch_began && history.read < team_began)
    fault("race: another warp read this element");
  if (read_lately(history) && history.reader != lane)
    fault("race: another lane read this element, with no barrier since");
  history.written = now;
  history.writer = lane;
}

void forget(const void* address) { slot_of(address) = {}; }

void fault(const char* format, long first, long second) {
  int length = snprintf(message, sizeof message, "block %u, thread %u: ", blockIdx.x, threadIdx.x);
  snprintf(message + length, sizeof message - length, format, first, second);
  jump(caller);
}

void barrier(Bits site) { meet(site, true); }

const Bits* offer(Bits site, Bits value) {
  // Two sets of slots, because a lane may offer its next value before the others have read this.
  Bits* slots = offered[now % 2];
  slots[lane] = value;
  meet(site, false);
  return slots + lane / WARP * WARP;
}

// Runs the teams in the order given. Returns the first fault, or an empty string.
extern "C" const char* run_grid(void (*body)(), int blocks, int threads, int team_lanes,
                                long* teams, Bits seed) {
  if (team_lanes > MAX_LANES) return "so wide a team may need more registers than a block has";
  lanes = team_lanes;
  if (!kernel)
    for (lane = 0; lane < MAX_LANES; lane++) create_fibre();
  kernel = body;
  entropy = seed;
  gridDim.x = blocks;
  blockDim.x = threads;
  launch_began = now + 1;
  message[0] = 0;
  FlushToZero as_cupy_compiles;
  for (long i = 0; i < long(blocks) * threads / lanes && !message[0]; i++) {
    blockIdx.x = teams[i] * lanes / threads;
    threadIdx.x = teams[i] * lanes % threads;
    run_team();
  }
  return message;
}
