// What only a GPU can do. tests/emulation/cuda.h does the same on the host, with checks.

#define INLINE __device__ __forceinline__
#define CUDART_INF __longlong_as_double(0x7FF0000000000000)
#define CUDART_INF_F __int_as_float(0x7F800000)

// Half precision is only stored. Arithmetic is in single precision.
struct float16 {
  unsigned short bits;
  float16() = default;
  INLINE float16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  INLINE operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

// The type in which a stored value is computed.
template <class T> struct Computed { using type = T; };
template <> struct Computed<float16> { using type = float; };

template <class T> INLINE T& element(T* address) { return *address; }
INLINE void check_index(ptrdiff_t index, ptrdiff_t length) {}
INLINE void check_divisor(bool is_zero) {}


// Adjacent values that move together. They go as whole words, 128 bits at a time if they can.
template <class T, int count> struct Run { T values[count]; };
template <int bytes> struct alignas(bytes < 16 ? bytes : 16) Words { unsigned words[bytes / 4]; };
template <> struct Words<2> { unsigned short word; };

template <int count, class T> INLINE Run<T, count> read_run(const T* address) {
  auto words = *reinterpret_cast<const Words<count * sizeof(T)>*>(address);
  Run<T, count> run;
  memcpy(&run, &words, sizeof run);
  return run;
}

template <int count, class T> INLINE void write_run(T* address, Run<T, count> run) {
  Words<sizeof run> words;
  memcpy(&words, &run, sizeof run);
  *reinterpret_cast<decltype(words)*>(address) = words;
}

// A read whose line is the first that the caches give up.
template <class T> INLINE T read_streaming(const T* address) { return __ldcs(address); }

INLINE int streak(int key) {
  unsigned lane = threadIdx.x & 31;
  unsigned firsts = __ballot_sync(0xFFFFFFFF, __shfl_up_sync(0xFFFFFFFF, key, 1) != key) | 1;
  return __clz(firsts << (31 - lane));
}
INLINE bool in_any_lane(bool holds) { return __any_sync(0xFFFFFFFF, holds); }

// The block's own memory: one array for each set of template arguments.
template <class T, int count, int tag> INLINE T* shared_memory() {
  alignas(16) __shared__ T memory[count];
  return memory;
}
