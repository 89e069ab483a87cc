// Runs a grid one warp at a time, with a fibre for each lane.
//
// A lane runs until it meets the others at a barrier, a shuffle or the kernel's end; the order of
// the lanes is drawn afresh each time. swapcontext makes a system call, so it only creates the
// fibres, and the compiler's own setjmp switches between them.
// Functions that jump are `noipa`, or their callers would assume that some registers survive.

#include "warp.h"

#include <cstdio>
#include <ucontext.h>

Index threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned LANES = 32;
constexpr Bits END = 1;

using Place = void* [5];
Place caller, start[LANES], paused[LANES];
char stacks[LANES][(1 << 16) + 320];  // the odd size keeps their tops in different cache sets
char message[200];

void (*kernel)();
Bits entropy, awaited, offered[2][LANES];
unsigned lane, arrived, step, shift;
// Clocks that never go back: the meetings so far, and their count at three recent events.
Bits now, launch_began, warp_began, last_barrier;

[[noreturn, gnu::noipa]] void jump(Place place) { __builtin_longjmp(place, 1); }

void begin_round() {
  entropy = entropy * 6364136223846793005 + 1442695040888963407;
  step = entropy >> 59 | 1;
  shift = entropy >> 48;
  arrived = 0;
  now++;
}

[[noreturn]] void run_next_lane() {
  lane = (arrived * step + shift) % LANES;
  threadIdx.x = threadIdx.x / LANES * LANES + lane;
  jump(now == warp_began ? start[lane] : paused[lane]);
}

[[gnu::noipa]] void meet(Bits site, bool is_barrier) {
  if (arrived > 0 && site != awaited)
    fault("divergence: the lanes did not all reach the same shuffle or barrier");
  awaited = site;
  if (__builtin_setjmp(paused[lane])) return;
  if (++arrived == LANES) {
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

[[gnu::noipa]] void run_warp() {
  begin_round();
  warp_began = last_barrier = now;
  if (!__builtin_setjmp(caller)) run_next_lane();
}

// The latest accesses to an address. Addresses that collide evict each other, which may hide a
// race but cannot invent one.
struct History {
  const void* address;
  Bits written, read;
  unsigned writer, readers;
} histories[1 << 13];

inline History& history_of(const void* address) {
  History& history = histories[Bits(address) * 0x9E3779B97F4A7C15 >> 51];
  if (history.address != address) history = {address};
  if (history.written >= launch_began) {
    if (history.written < warp_began) fault("race: another warp wrote this element");
    // A shuffle makes lanes wait, but CUDA does not promise that it makes their writes visible.
    if (history.written >= last_barrier && history.writer != lane)
      fault("race: lane %ld wrote this element, with no barrier since", history.writer);
  }
  return history;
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
  if (history.read >= launch_began && history.read < warp_began) return;  // remember that warp
  history.readers = (history.read == now ? history.readers : 0) | 1u << lane;
  history.read = now;
}

void note_write(const void* address) {
  History& history = history_of(address);
  if (history.read >= launch_began && history.read < warp_began)
    fault("race: another warp read this element");
  if (history.read == now && history.readers != 1u << lane)
    fault("race: another lane read this element, with no barrier since");
  history.written = now;
  history.writer = lane;
}

void fault(const char* format, long first, long second) {
  int length = snprintf(message, sizeof message, "block %u, thread %u: ", blockIdx.x, threadIdx.x);
  snprintf(message + length, sizeof message - length, format, first, second);
  jump(caller);
}

void barrier(Bits site) { meet(site, true); }

Bits shuffle(Bits site, Bits value, int distance) {
  if (unsigned(distance) >= LANES) fault("a shuffle over %ld lanes leaves the warp", distance);
  // Two sets of slots, because a lane may offer its next value before the others have read this.
  Bits* slots = offered[now % 2];
  slots[lane] = value;
  meet(site, false);
  return slots[lane ^ distance];
}

// Runs the warps in the order given. Returns the first fault, or an empty string.
extern "C" const char* run_grid(void (*body)(), int blocks, int threads, long* warps, Bits seed) {
  if (!kernel)
    for (lane = 0; lane < LANES; lane++) create_fibre();
  kernel = body;
  entropy = seed;
  gridDim.x = blocks;
  blockDim.x = threads;
  launch_began = now + 1;
  message[0] = 0;
  FlushToZero as_cupy_compiles;
  for (long i = 0; i < long(blocks) * threads / LANES && !message[0]; i++) {
    blockIdx.x = warps[i] * LANES / threads;
    threadIdx.x = warps[i] * LANES % threads;
    run_warp();
  }
  return message;
}
