// As much of CUDA and of CuPy's headers as the generated kernels use, with every access checked.

#include "warp.h"

#define __device__ static inline
#define __global__ static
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

namespace STD {
template <class... T> struct tuple {};
template <class T, class... Rest> struct tuple<T, Rest...> {
  T first;
  tuple<Rest...> rest;
  tuple() = default;
  INLINE tuple(T first, Rest... rest) : first(first), rest{rest...} {}
  template <class... U> INLINE tuple(tuple<U...> other) : first(other.first), rest(other.rest) {}
};
template <class A, class B> using pair = tuple<A, B>;
template <class... T> INLINE tuple<typename Computed<T>::type...> make_tuple(T... values) {
  return {values...};
}
template <class A, class B> INLINE auto make_pair(A a, B b) { return make_tuple(a, b); }
template <int i, class... T> INLINE auto get(tuple<T...> values) {
  if constexpr (i == 0) return values.first;
  else return get<i - 1>(values.rest);
}
template <int i> INLINE long get(const long* shape) { return shape[i]; }
}  // namespace STD

template <int> struct Dim {};

template <class T, int ndim, bool contiguous, bool index_32_bits> struct CArray {
  T* data;
  const long* shape;  // each axis is followed, `MAX_AXES` later, by its stride in elements

  INLINE const long* get_shape() const { return shape; }
  INLINE long size() const { return shape[0] * shape[MAX_AXES]; }
  INLINE T* at(int axis, T* from, long index) const {
    if (Bits(index) >= Bits(shape[axis]))
      fault("index %ld is out of bounds for an axis of %ld", index, shape[axis]);
    return from + (axis == ndim - 1 ? index : index * shape[MAX_AXES + axis]);
  }
  INLINE T* at(int, T* from, STD::tuple<>) const { return from; }
  template <class... I> INLINE T* at(int axis, T* from, STD::tuple<I...> index) const {
    return at(axis + 1, at(axis, from, index.first), index.rest);
  }
  INLINE Element<T> operator[](long index) const { return {at(0, data, index)}; }
  template <class I> INLINE Element<T> _indexing(I index) const { return {at(0, data, index)}; }
  template <class I, int used> INLINE auto _slicing(I index, Dim<used>) const {
    return CArray<T, ndim - used, contiguous, index_32_bits>{at(0, data, index), shape + used};
  }
  INLINE auto _slicing(int index) const { return _slicing(index, Dim<1>()); }  // CuPy's is an int
};

// Each device function is given a parameter that hides this one.
constexpr Bits site = 1;
#define HERE (site * 1000003 + __LINE__)

template <class T> INLINE auto shuffle_xor(Bits site, unsigned mask, T given, int by, int width) {
  typename Computed<T>::type value = given;
  if (mask != 0xFFFFFFFF || width != 32) fault("only shuffles of whole warps are emulated");
  return bits_as<decltype(value)>(shuffle(site, bits_as<Bits>(value), by));
}
#define __shfl_xor_sync(...) shuffle_xor(HERE, __VA_ARGS__)
#define __syncwarp() barrier(HERE)

INLINE int atomicAdd(int* counter, int value) {
  if (is_poison(*counter)) fault("added to an element that was never written");
  return (*counter += value) - value;
}

template <class A, class B> INLINE auto _floor_divide(A left, B right) {
  decltype(left / right) x = left, y = right;
  if (y == 0) fault("division by zero");
  return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

#define MATH(name)                                             \
  INLINE float name(float x) { return __builtin_##name##f(x); } \
  INLINE double name(double x) { return __builtin_##name(x); }
MATH(exp) MATH(fabs) MATH(floor) MATH(log) MATH(sqrt)
