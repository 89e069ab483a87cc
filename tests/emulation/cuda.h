// As much of CUDA as the kernels use, and the host's twin of device.cuh, with every access checked.

#include "warp.h"

#define __device__ static inline
#define __global__
#define __launch_bounds__(threads)
#define CUDART_INF __builtin_inf()
#define CUDART_INF_F __builtin_inff()
#define INLINE [[gnu::always_inline]] inline

using ptrdiff_t = long;

template <class To, class From> INLINE To bits_as(From from) {
  To to = {};
  __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

// By hand, since g++ has _Float16 only from version 12.
struct float16 {
  unsigned short bits;
  float16() = default;
  float16(float value) {
    float size = __builtin_fabsf(value);
    unsigned raw = bits_as<unsigned>(size);
    if (!(size < 65520)) bits = size == size ? 0x7C00 : 0x7E00;
    else if (size < 0x1p-14f) bits = bits_as<unsigned>(size + 0.5f);  // the sum does the rounding
    else bits = (raw - (112 << 23) + 0xFFF + (raw >> 13 & 1)) >> 13;
    bits |= bits_as<unsigned>(value) >> 16 & 0x8000;
  }
  operator float() const {
    unsigned raw = (bits & 0x7FFF) << 13;
    float size = raw < 0x400 << 13    ? (bits & 0x3FF) * 0x1p-24f
                 : raw < 0x7C00 << 13 ? bits_as<float>(raw + (112 << 23))
                                      : bits_as<float>(raw | 0x7F800000);
    return bits & 0x8000 ? -size : size;
  }
};

template <class T> struct Computed { using type = T; };
template <> struct Computed<float16> { using type = float; };

template <class T> INLINE bool is_poison(T value) {
  return bits_as<Bits>(value) == (sizeof value == 8 ? POISON_8 : POISON_4);
}
INLINE bool is_poison(float16 value) { return value.bits == POISON_2; }

// Stands in for a reference, which could not tell a read from a write.
template <class T> struct Element {
  using Value = typename Computed<T>::type;
  T* address;
  INLINE operator Value() const {
    note_read(address);
    if (is_poison(*address)) fault("read an element that was never written");
    return *address;
  }
  INLINE void operator=(Value value) const { note_write(address), *address = value; }
  INLINE void operator=(const Element& other) const { *this = Value(other); }
  T* operator&() const { return address; }
};
template <class T> struct Computed<Element<T>> : Computed<T> {};

template <class T> INLINE Element<T> element(T* address) { return {address}; }

INLINE void check_index(ptrdiff_t index, ptrdiff_t length) {
  if (Bits(index) >= Bits(length))
    fault("index %ld is out of bounds for an axis of %ld", index, length);
}

INLINE void check_divisor(bool is_zero) {
  if (is_zero) fault("division by zero");
}

// Each device function is given a parameter that hides this one.
constexpr Bits site = 1;
#define HERE (site * 1000003 + __LINE__)

template <class T> INLINE auto shuffle_xor(Bits site, unsigned mask, T given, int by, int width) {
  typename Computed<T>::type value = given;
  if (mask != 0xFFFFFFFF || width != 32) fault("only shuffles of whole warps are emulated");
  if (unsigned(by) >= 32) fault("a shuffle over %ld lanes leaves the warp", by);
  return bits_as<decltype(value)>(offer(site, bits_as<Bits>(value))[threadIdx.x % 32 ^ by]);
}
#define __shfl_xor_sync(...) shuffle_xor(HERE, __VA_ARGS__)

INLINE int streak_at(Bits site, int key) {
  const Bits* keys = offer(site, key) + threadIdx.x % 32;
  int before = 0;
  while (before < threadIdx.x % 32 && keys[-1 - before] == *keys) before++;
  return before;
}
#define streak(key) streak_at(HERE, key)

INLINE bool in_any_lane_at(Bits site, bool holds) {
  const Bits* all = offer(site, holds);
  for (int lane = 0; lane < 32; lane++) holds |= all[lane];
  return holds;
}
#define in_any_lane(holds) in_any_lane_at(HERE, holds)

INLINE void sync_lanes(Bits site, unsigned count) {
  if (count != lanes) fault("a barrier for %ld lanes in a team of %ld", count, lanes);
  barrier(site);
}
#define __syncwarp() sync_lanes(HERE, 32)
#define __syncthreads() sync_lanes(HERE, blockDim.x)

template <class T, int count> struct Run { T values[count]; };

INLINE void check_alignment(const void* address, int bytes) {
  if (Bits(address) % (bytes < 16 ? bytes : 16)) fault("an access of %ld bytes is misaligned", bytes);
}

template <int count, class T> INLINE Run<T, count> read_run(T* address) {
  Run<T, count> run;
  check_alignment(address, sizeof run);
  for (int i = 0; i < count; i++) run.values[i] = typename Computed<T>::type(element(address + i));
  return run;
}

template <int count, class T> INLINE void write_run(T* address, Run<T, count> run) {
  check_alignment(address, sizeof run);
  for (int i = 0; i < count; i++) element(address + i) = run.values[i];
}

template <class T> INLINE T read_streaming(T* address) { return element(address); }

// Each block finds it unwritten.
template <class T, int count, int tag> static T* shared_memory() {
  alignas(16) static T memory[count];
  static Bits owner;
  if (blockDim.x != lanes) fault("several teams share one block's memory");
  if (owner != team_began)
    for (T& value : memory) value = bits_as<T>(sizeof value == 8 ? POISON_8 : POISON_4), forget(&value);
  owner = team_began;
  return memory;
}

INLINE int atomicAdd(int* counter, int value) {
  if (is_poison(*counter)) fault("added to an element that was never written");
  return (*counter += value) - value;
}

INLINE int atomicMin(int* place, int value) {
  int old = *place;
  if (is_poison(old)) fault("lowered an element that was never written");
  *place = value < old ? value : old;
  return old;
}

#define MATH(name)                                             \
  INLINE float name(float x) { return __builtin_##name##f(x); } \
  INLINE double name(double x) { return __builtin_##name(x); }
MATH(exp) MATH(fabs) MATH(floor) MATH(log) MATH(sqrt)
