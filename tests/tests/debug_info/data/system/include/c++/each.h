// Its folder makes this a library's header.
template <class Function> void each(int count, Function function) {
    for (int index = 0; index < count; index++)
        function(index);
}

inline void put(global float *to, int index, float value) {
    to[index] = value;
}
