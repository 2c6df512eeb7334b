// --global 16 --local 16 --arg scratch=local:4
kernel void clear(local int *scratch) {
#ifdef REPAIRED
    if (get_local_id(0) < 4)
#endif
        scratch[get_local_id(0)] = 0;
}
