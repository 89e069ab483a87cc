// Packs, wide teams and shared memory: the parts of team.py that cupyx.jit cannot express.

#define EACH(count) _Pragma("unroll") for (int i = 0; i < count; i++)

// A byte holds the upper half of a number in half precision.
template <class T> INLINE typename Computed<T>::type decoded(T stored) { return stored; }
INLINE float decoded(unsigned char stored) {
  float16 half;
  half.bits = stored << 8;
  return half;
}

template <class Real, int count> struct Pack {
  Real values[count];

  INLINE static Pack spread(Real value) {
    Pack pack;
    EACH(count) pack.values[i] = value;
    return pack;
  }

  template <class T> INLINE static Pack load(CArray<T, 1> vector, ptrdiff_t index) {
    Run<T, count> run = read_run<count>(place<count>(vector, index));
    Pack pack;
    EACH(count) pack.values[i] = decoded(run.values[i]);
    return pack;
  }

  template <class T> INLINE static void store(CArray<T, 1> vector, ptrdiff_t index, Pack pack) {
    Run<T, count> run;
    EACH(count) run.values[i] = T(pack.values[i]);
    write_run(place<count>(vector, index), run);
  }

  template <class T> INLINE static Pack gather(CArray<T, 1> vector, ptrdiff_t index, ptrdiff_t step) {
    Pack pack;
    EACH(count) pack.values[i] = vector[index + i * step];
    return pack;
  }

  template <class T>
  INLINE static void scatter(CArray<T, 1> vector, ptrdiff_t index, ptrdiff_t step, Pack pack) {
    EACH(count) vector[index + i * step] = pack.values[i];
  }

  template <class T>
  INLINE static void scatter_pairs(CArray<T, 1> vector, ptrdiff_t index, ptrdiff_t step, Pack first,
                                   Pack second) {
    if (step == 2) {
      Pack<Real, 2 * count> pairs;
      EACH(count) pairs.values[2 * i] = first.values[i], pairs.values[2 * i + 1] = second.values[i];
      pairs.store(vector, index, pairs);
    } else {
      EACH(count) Pack<Real, 2>::store(vector, index + i * step, {first.values[i], second.values[i]});
    }
  }

  INLINE static Real fold(Pack pack) {
    if constexpr (count == 1) {
      return pack.values[0];
    } else {
      Pack<Real, count / 2> halved;
      EACH(count / 2) halved.values[i] = pack.values[i] + pack.values[i + count / 2];
      return halved.fold(halved);
    }
  }

  INLINE static Pack if_less(Pack left, Pack right, Pack then, Pack otherwise) {
    EACH(count) then.values[i] = left.values[i] < right.values[i] ? then.values[i] : otherwise.values[i];
    return then;
  }

  INLINE static Pack if_equal(Pack left, Pack right, Pack then, Pack otherwise) {
    EACH(count) then.values[i] = left.values[i] == right.values[i] ? then.values[i] : otherwise.values[i];
    return then;
  }

  INLINE static Pack exchange_pack(Pack pack, int distance) {
    EACH(count) pack.values[i] = __shfl_xor_sync(0xFFFFFFFF, pack.values[i], distance, 32);
    return pack;
  }

#define ARITHMETIC(symbol)                                           \
  INLINE Pack operator symbol(Pack other) const {                    \
    EACH(count) other.values[i] = values[i] symbol other.values[i]; \
    return other;                                                    \
  }
  ARITHMETIC(+) ARITHMETIC(-) ARITHMETIC(*)

  template <int length, class T> INLINE static T* place(CArray<T, 1> vector, ptrdiff_t index) {
    check_index(index, vector.size());
    check_index(index + length - 1, vector.size());
    return vector.data + index;
  }
};

template <class T> INLINE T read_once(CArray<T, 1> vector, ptrdiff_t index) {
  check_index(index, vector.size());
  return read_streaming(vector.data + index);
}

// `exchange` between the warps of a block of `lanes` threads.
template <int lanes, class T> INLINE T across_warps(T value, int distance) {
  T* slots = shared_memory<T, lanes, 0>();
  __syncthreads();
  element(slots + threadIdx.x) = value;
  __syncthreads();
  return element(slots + (threadIdx.x ^ distance));
}

// An array of the same shape in shared memory. There is one for each type and number of axes.
template <int room, class T, int axes> INLINE CArray<T, axes> in_shared(CArray<T, axes> like) {
  check_index(like.size() - 1, room);
  return {shared_memory<T, room, axes>(), like.lengths};
}
